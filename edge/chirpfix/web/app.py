"""The routes, and who may use each."""

from collections.abc import Awaitable, Callable
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from chirpfix.errors import ChirpfixError
from chirpfix.web.keys import Keys
from chirpfix.web.map_api import LARGEST_IMAGE_BYTES, MapApi
from chirpfix.web.phone_api import PhoneApi
from chirpfix.web.replies import reply
from chirpfix.web.state import MapState

PAGES = {"map.html": "/", "phone.html": "/phone"}
TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def make_app(state: MapState, keys: Keys) -> web.Application:
    """Secrets travel in a header and never in a cookie, so a browser adds none to another site's requests."""

    def for_map(handler: Handler) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            if not keys.opens_map(_offered(request)):
                return _refusal("This needs the map's token.")
            return await handler(request)

        return guarded

    def for_phone(handler: Callable[[web.Request, str], Awaitable[web.Response]]) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            tag = keys.tag_of(_offered(request))
            if tag is None or tag not in state.site.tags:
                return _refusal("This link no longer works. Scan the tag's code on the map again.")
            return await handler(request, tag)

        return guarded

    app, phone = (
        web.Application(middlewares=[_in_plain_words], client_max_size=LARGEST_IMAGE_BYTES + 1),
        PhoneApi(state),
    )
    app.on_response_prepare.append(_add_headers)
    for route in MapApi(state, keys).routes():
        app.router.add_route(route.method, route.path, for_map(route.handler))
    app.router.add_get("/api/phone", for_phone(phone.status))
    app.router.add_get("/api/phone/ping", for_phone(phone.ping))
    for file in files("chirpfix.web").joinpath("static").iterdir():  # these hold nothing about any site
        if content_type := TYPES.get(file.name.rpartition(".")[2]):
            app.router.add_get(PAGES.get(file.name, f"/static/{file.name}"), _fixed(file.read_bytes(), content_type))
    return app


def _fixed(body: bytes, content_type: str) -> Handler:
    async def send(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    return send


def _offered(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def _refusal(problem: str) -> web.Response:
    response = reply({"problem": problem}, status=401)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


@web.middleware
async def _in_plain_words(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ChirpfixError as error:
        return reply({"problem": str(error)}, status=400)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)

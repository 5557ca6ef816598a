"""What the map's token opens: the live state, and set-up."""

import asyncio
import hashlib
import time
from contextlib import suppress

import segno
from aiohttp import web
from msgspec import Struct

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.messages import Message
from chirpfix.site.checks import nearest
from chirpfix.solver.survey_file import with_positions
from chirpfix.web.addresses import phone_origin
from chirpfix.web.edits import Edit, edited
from chirpfix.web.keys import Keys
from chirpfix.web.replies import read_body, read_json, reply, whole_number
from chirpfix.web.state import MapState
from chirpfix.web.surveying import SurveyRun

LONGEST_WAIT_S = 1.0  # a browser has six connections to a host, which its tabs must share
LOOK_EVERY_S = 0.04
LARGEST_IMAGE_BYTES = 16 << 20
PNG_START = b"\x89PNG\r\n\x1a\n"
UPLOADS = "plan-????????????????.png"
UNUSED_UPLOAD_KEPT_S = 7 * 86_400  # long enough to undo an edit by hand


class _Named(Struct, forbid_unknown_fields=True):
    name: str
    renew: bool = False


class MapApi:
    """Pages ask for changes over plain requests, since iOS refuses a WebSocket to a certificate it does not trust."""

    def __init__(self, state: MapState, keys: Keys) -> None:
        self._state, self._keys, self._link = state, keys, state.hub.link

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/changes", self._changes),
            web.get("/api/image", self._image),
            web.post("/api/image", self._upload),
            web.post("/api/edit", self._edit),
            web.post("/api/channel", self._ask_for_channel),
            web.post("/api/mute", self._mute),
            web.post("/api/phone-link", self._phone_link),
            web.post("/api/survey", self._start_survey),
            web.post("/api/survey/save", self._save_survey),
        ]

    async def _changes(self, request: web.Request) -> web.Response:
        board = self._state.board
        since = whole_number(request, "since") if request.query.get("run") == board.run else 0
        until_s = time.monotonic() + LONGEST_WAIT_S
        while board.serial <= since and time.monotonic() < until_s:
            await asyncio.sleep(LOOK_EVERY_S)
        entries = board.since(since)
        changes = [(entry.kind, entry.name, entry.value, entry.age_s) for entry in entries]
        return reply({"run": board.run, "serial": entries[-1].serial if entries else since, "changes": changes})

    async def _image(self, request: web.Request) -> web.Response:
        floor = self._state.site.floors.get(request.query.get("floor", ""))
        if floor is None or floor.image is None:
            raise ChirpfixError("This floor has no plan. Add one under Set up.")
        path = self._state.folder / floor.image
        try:
            if path.stat().st_size > LARGEST_IMAGE_BYTES:
                raise ChirpfixError(f"{floor.image} is over {LARGEST_IMAGE_BYTES >> 20} MiB. Upload it under Set up.")
            return web.Response(body=await asyncio.to_thread(path.read_bytes), content_type=floor.image_type)
        except OSError as error:
            raise ChirpfixError(f"{floor.image}: {error.strerror}. Put it beside the site file.") from error

    async def _upload(self, request: web.Request) -> web.Response:
        image = await read_body(request, LARGEST_IMAGE_BYTES)
        if not image.startswith(PNG_START):
            raise ChirpfixError("This is not a PNG image. The page converts others before it sends them.")
        return reply(await asyncio.to_thread(self._store, image))

    def _store(self, image: bytes) -> str:
        used = {floor.image for floor in self._state.site.floors.values()}
        for old in self._state.folder.glob(UPLOADS):
            with suppress(OSError):
                if old.name not in used and time.time() - old.stat().st_mtime > UNUSED_UPLOAD_KEPT_S:
                    old.unlink()
        name = f"plan-{hashlib.sha256(image).hexdigest()[:16]}.png"
        write_atomically(self._state.folder / name, image)
        return name

    async def _edit(self, request: web.Request) -> web.Response:
        edit = await read_json(request, Edit)
        await asyncio.to_thread(self._state.rewrite, lambda text: edited(text, edit))
        self._keys.keep_only(self._state.site.tags)
        return reply()

    async def _ask_for_channel(self, request: web.Request) -> web.Response:
        anchor = (await self._named(request, "anchor", list(self._state.site.anchors))).name
        self._link.publish(self._link.topics.command(anchor, "channel"), Message())
        return reply()

    async def _mute(self, request: web.Request) -> web.Response:
        self._link.publish(self._link.topics.set_mute, await read_json(request, bool))
        return reply()

    async def _phone_link(self, request: web.Request) -> web.Response:
        asked, settings = await self._named(request, "tag", list(self._state.site.tags)), self._state.site.web
        path = f"/phone#{self._keys.phone_key(asked.name, asked.renew)}"
        if (origin := phone_origin(settings, request)) is None:
            return reply({"path": path})
        picture = segno.make_qr(origin + path, error="m").svg_data_uri(scale=6, light="#fff")
        return reply({"path": path, "url": origin + path, "qr": picture, "own_certificate": bool(settings.certificate)})

    async def _start_survey(self, request: web.Request) -> web.Response:
        state = self._state
        area = (await self._named(request, "area", state.site.area_names())).name
        if state.hub.silence.muted or state.hub.silence.quiet_hours:
            raise ChirpfixError("A survey needs the speakers. Unmute them, or wait until the quiet hours end.")
        if state.survey and not state.survey.finished:
            raise ChirpfixError("A survey is running. Wait until it ends.")
        state.survey = SurveyRun(state.site, area, self._link, state.board)
        return reply()

    async def _save_survey(self, request: web.Request) -> web.Response:
        state, run = self._state, self._state.survey
        if run is None or run.result is None:
            raise ChirpfixError("No survey has found positions. Run one first.")
        if state.site.anchors_in(run.area) != run.site.anchors_in(run.area):
            raise ChirpfixError("The anchors have been edited since this survey. Run it again.")
        surveys = {run.area: run.result}
        await asyncio.to_thread(state.rewrite, lambda text: with_positions(text, surveys))
        state.survey = None
        state.board.put("survey", "", {"state": "saved", "area": run.area})
        return reply()

    async def _named(self, request: web.Request, kind: str, names: list[str]) -> _Named:
        asked = await read_json(request, _Named)
        if asked.name not in names:
            raise ChirpfixError(f'There is no {kind} "{asked.name[:40]}". {nearest(asked.name[:40], names)}')
        return asked

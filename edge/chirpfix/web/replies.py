"""JSON in and out of the server."""

from typing import Any

import msgspec
from aiohttp import web

from chirpfix.errors import ChirpfixError

LARGEST_JSON_BYTES = 64 << 10


def reply(value: object = None, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


async def read_body(request: web.Request, largest_bytes: int) -> bytes:
    if request.content_length is None or request.content_length > largest_bytes:
        raise ChirpfixError(f"The hub takes at most {largest_bytes >> 10:,} KiB here. Send something smaller.")
    return await request.read()


async def read_json(request: web.Request, kind: Any) -> Any:
    try:
        return msgspec.json.decode(await read_body(request, LARGEST_JSON_BYTES), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ChirpfixError(f"The hub cannot read this request: {error}.") from error


def whole_number(request: web.Request, name: str) -> int:
    try:
        return int(request.query.get(name, "0"))
    except ValueError:
        raise ChirpfixError(f"{name} must be a whole number.") from None

"""Runs the map's server on a thread of its own, and follows changes to `[web]`."""

import asyncio
import logging
import sys
import threading
from contextlib import suppress

from aiohttp import web

from chirpfix.errors import ChirpfixError
from chirpfix.running import Every
from chirpfix.site.web import Web
from chirpfix.web.addresses import open_socket, origin, tls_context
from chirpfix.web.app import make_app
from chirpfix.web.keys import Keys
from chirpfix.web.state import MapState

log = logging.getLogger(__name__)

LOOK_EVERY_S = 0.2
RETRY_EVERY_S = 3.0
PATIENCE_S = 15.0


class Server:
    """A map that cannot start says why and keeps trying. The hub goes on without it."""

    def __init__(self, state: MapState) -> None:
        self.link: str | None = None  # with the token
        self.problem: str | None = None
        self._state = state
        self._keys: Keys | None = None
        self._runner: web.AppRunner | None = None
        self._tried, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="map", daemon=True)
        self._thread.start()
        self._tried.wait(PATIENCE_S)

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(PATIENCE_S)

    async def _run(self) -> None:
        settings, retrying = None, Every(RETRY_EVERY_S)
        while not self._stopping.is_set():
            if self._state.site.web != settings or (self.problem and retrying.due(asyncio.get_running_loop().time())):
                settings = self._state.site.web
                await self._stop_listening()
                await self._try_listening(settings)
                self._tried.set()
            if self._keys:
                with suppress(ChirpfixError):  # they are gone from memory, and were never on a disk that is read-only
                    self._keys.keep_only(self._state.site.tags)
            await asyncio.sleep(LOOK_EVERY_S)
        await self._stop_listening()

    async def _try_listening(self, settings: Web) -> None:
        try:
            if settings.enabled:
                await self._listen(settings)
            self.problem = None
        except ChirpfixError as error:
            if str(error) != self.problem:
                log.warning("there is no map: %s", error)
            self.problem = str(error)

    async def _listen(self, settings: Web) -> None:
        site_path = self._state.hub.site_file.path
        self._keys = keys = self._keys or Keys(site_path)
        keys.keep_only(self._state.site.tags)
        context, listener = tls_context(settings, site_path), open_socket(settings)
        self._runner = web.AppRunner(make_app(self._state, keys), access_log=None, shutdown_timeout=LOOK_EVERY_S)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, ssl_context=context).start()
        address = origin(settings, listener.getsockname()[1])
        self.link = f"{address}/#{keys.token}"
        if sys.stderr.isatty():
            log.info("the map is at %s", self.link)
        else:  # logs get shared
            log.info("the map is at %s, and its token is in %s", address, keys.path)

    async def _stop_listening(self) -> None:
        self.link = None
        if self._runner:
            await self._runner.cleanup()
            self._runner = None

"""What a phone's key opens: one tag's ping, and that tag's own position."""

import asyncio
from typing import Any

from aiohttp import web

from chirpfix.errors import ChirpfixError
from chirpfix.sound.ping import Sweep, ping_waveform
from chirpfix.web.replies import reply, whole_number
from chirpfix.web.state import MapState

USABLE_SHARE_OF_RATE = 0.47  # output filters cut what is nearer to half the rate; 20.5 kHz just fits 44.1 kHz
HIGHEST_RATE = 384_000


class PhoneApi:
    def __init__(self, state: MapState) -> None:
        self._state = state

    async def status(self, request: web.Request, name: str) -> web.Response:
        site, board, silence = self._state.site, self._state.board, self._state.hub.silence
        tag = site.tags[name]
        status: dict[str, Any] = {
            "tag": name,
            "ping": f"{tag.code} {tag.level_db} {site.signal.band_hz}",  # when this changes, so has the waveform
            "silent": silence.muted or silence.quiet_hours,
        }
        if entry := board.get("fix", name):
            status["fix"] = {key: getattr(entry.value, key) for key in ("t", "x", "y", "z", "r95_m", "source")}
            status["fix"] |= {"age_s": entry.age_s, "bounds": site.area(entry.value.area).bounds}
        if entry := board.get("no_fix", name):
            status["no_fix"] = {"detail": entry.value.detail, "age_s": entry.age_s}
        return reply(status)

    async def ping(self, request: web.Request, name: str) -> web.Response:
        """Little-endian float32, made at the phone's own rate so that nothing resamples it."""
        rate, band_hz, tag = whole_number(request, "rate"), self._state.site.signal.band_hz, self._state.site.tags[name]
        if not 0 < rate <= HIGHEST_RATE:
            raise ChirpfixError(f"rate must be from 1 to {HIGHEST_RATE} samples a second.")
        if (high_hz := Sweep.in_band(band_hz).high_hz) > USABLE_SHARE_OF_RATE * rate:
            raise ChirpfixError(
                f"This phone plays {rate:,} samples a second, too few for pings that reach {high_hz:,.0f} Hz. "
                "Disconnect any headset or Bluetooth speaker and try again, or lower the site's band."
            )
        samples = await asyncio.to_thread(ping_waveform, tag.code, band_hz, rate)
        return web.Response(body=(samples * tag.gain).astype("<f4").tobytes(), content_type="application/octet-stream")

"""The Pi's own Bluetooth radio, through bleak and BlueZ. Nothing of it is loaded until a tag needs it."""

import threading
import time
from typing import TYPE_CHECKING

from chirpfix.anchor.radio import REPORT_EVERY_S, RadioReporter

if TYPE_CHECKING:
    from bleak import AdvertisementData, BLEDevice

RETRY_S = 5.0
ANSWER_WITHIN_S = 10.0  # for BlueZ to start or stop a scan
DEAF_AFTER_S = 15.0  # BlueZ ends a scan without a word when it or the adapter restarts, so a silent one is begun again
ADVICE = (
    'Run "sudo rfkill unblock bluetooth" and "sudo systemctl restart bluetooth", '
    'or give this anchor "bluetooth = false" in the site file.'
)


class Scanner:
    """Scans on a thread of its own while the reporter has tags to look for, so that BlueZ never holds up the sound."""

    def __init__(self, reporter: RadioReporter) -> None:
        self._reporter = reporter
        self._problem: str | None = None
        self._thread: threading.Thread | None = None
        self._closed, self._heard_s = False, 0.0
        reporter.on_order = self._on_order

    def problem(self) -> str | None:
        return self._problem if self._reporter.wanted else None

    def close(self) -> None:
        self._closed = True
        if self._thread:
            self._thread.join(ANSWER_WITHIN_S)

    @property
    def _wanted(self) -> bool:
        return self._reporter.wanted and not self._closed

    def _on_order(self) -> None:
        if self._wanted and self._thread is None:
            self._thread = threading.Thread(target=self._run, name="bluetooth", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        import asyncio

        with asyncio.Runner() as runner:
            retry_s = 0.0
            while not self._closed:
                if self._wanted and time.monotonic() >= retry_s:
                    try:
                        runner.run(self._scan())
                    except Exception as error:  # bleak passes on those of D-Bus, of the socket and of its own checks
                        self._problem, retry_s = _explained(error), time.monotonic() + RETRY_S
                runner.run(asyncio.sleep(REPORT_EVERY_S))  # bleak must keep up with BlueZ's signals meanwhile

    async def _scan(self) -> None:
        import asyncio

        from bleak import BleakScanner

        # Without DuplicateData, BlueZ passes on an advertisement only when it differs from the last.
        scanner = BleakScanner(self._on_advertisement, bluez={"filters": {"DuplicateData": True}})
        self._reporter.report()  # an order that cannot be obeyed fails here, before the radio is on
        await asyncio.wait_for(scanner.start(), ANSWER_WITHIN_S)
        try:
            self._problem, self._heard_s = None, time.monotonic()
            while self._wanted and time.monotonic() - self._heard_s < DEAF_AFTER_S:
                await asyncio.sleep(REPORT_EVERY_S)
                self._reporter.report()
        finally:
            await asyncio.wait_for(scanner.stop(), ANSWER_WITHIN_S)

    def _on_advertisement(self, device: "BLEDevice", advertisement: "AdvertisementData") -> None:
        self._heard_s = time.monotonic()
        self._reporter.hear(device.address, advertisement.manufacturer_data, advertisement.rssi)


def _explained(error: Exception) -> str:
    if isinstance(error, ImportError):
        return f'Bluetooth needs the package {error.name}. Install chirpfix with its "pi" extra.'
    words = [part for part in error.args if isinstance(part, str)]
    cause = ": ".join(words).partition(". ")[0].rstrip(".") or "BlueZ does not answer"
    return f"Bluetooth cannot scan ({cause[:300]}). {ADVICE}"

"""The loop that every service runs in, and what it tells systemd."""

import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Protocol

from chirpfix.errors import ChirpfixError
from chirpfix.link import Link

log = logging.getLogger(__name__)

FEED_EVERY_S = 2.0  # well inside the units' WatchdogSec


class Service(Protocol):
    link: Link

    @property
    def summary(self) -> str:
        """Its state in one line, for the log and for `systemctl status`."""

    def step(self) -> bool:
        """Does what is due, waiting briefly for input. Returns whether that was real progress."""


class Every:
    """Says when a periodic job is due. The first time is at once."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._next_s = float("-inf")

    def due(self, now_s: float) -> bool:
        if now_s < self._next_s:
            return False
        self._next_s = now_s + self._period_s
        return True


def serve(service: Service, finished: Callable[[], bool] = lambda: False) -> None:
    """Runs until SIGTERM, Ctrl-C or `finished`."""
    signals: list[int] = []
    earlier = {
        number: signal.signal(number, lambda caught, _: signals.append(caught))
        for number in (signal.SIGTERM, signal.SIGINT)
    }
    feeding, summary = Every(FEED_EVERY_S), ""
    notify_systemd("READY=1")
    try:
        while not signals and not finished():
            if service.step() and feeding.due(time.monotonic()):
                notify_systemd("WATCHDOG=1")
            if (latest := service.summary) != summary:
                summary = latest
                log.info("%s", summary)
                notify_systemd(f"STATUS={summary}")
    finally:
        notify_systemd("STOPPING=1")
        for number, handler in earlier.items():
            signal.signal(number, handler)


def notify_systemd(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)


def start_logging() -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")


def run_main(main: Callable[[], None]) -> None:
    start_logging()
    try:
        main()
    except ChirpfixError as error:
        sys.exit(str(error))

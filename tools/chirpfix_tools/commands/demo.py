"""`chirpfix demo`."""

import os
import signal
import sys
import tempfile
import threading
import time
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import msgspec
from rich.live import Live

from chirpfix.connection import Connection
from chirpfix.hub.outputs import add_outputs
from chirpfix.link import Received
from chirpfix.live_messages import LiveFix
from chirpfix.web.output import LiveMap
from chirpfix_tools.connecting import broker_option
from chirpfix_tools.demo.broker import embedded_broker
from chirpfix_tools.demo.office import SITE_NAME, demo_pockets, demo_scene, put_plan_in
from chirpfix_tools.demo.simulated_site import SimulatedSite
from chirpfix_tools.demo.view import Checked, View
from chirpfix_tools.output import print_json, say
from chirpfix_tools.simulator.bluetooth import Airwaves

LONGEST_S = 3600


@click.command()
@click.option("--seconds", type=click.FloatRange(1, LONGEST_S), default=LONGEST_S, help="Stop after this long.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON lines and open no browser, as in a pipe.")
@click.option("--no-browser", is_flag=True, help="Only print the map's link.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Another walk, and other clocks.")
@broker_option
def command(seconds: float, as_json: bool, no_browser: bool, seed: int, broker: str | None) -> None:
    """Follow a walking tag through a simulated room, with the real anchor and hub services over MQTT.

    From 25 to 37 s of each minute the tag is in a pocket, and Bluetooth takes over.

    It opens the live map, and starts its own broker on loopback, unless --broker names another. Ctrl-C stops it.
    """
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        scene = demo_scene(seconds, seed)
        broker = broker or stack.enter_context(embedded_broker())
        connection = Connection(site=SITE_NAME, broker=broker)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chirpfix-demo-")))
        site = stack.enter_context(SimulatedSite(scene, connection, folder))
        site.start()
        site.add_radios(Airwaves(scene, demo_pockets(seconds)))
        put_plan_in(folder)
        site.hub.add(live_map := LiveMap(site.hub, add_outputs(site.hub)))
        link = live_map.server.link

        caption = f"Fixes are on {connection.topics.tag('+', 'fix')} at {broker}. Ctrl-C stops."
        caption += f"\nThe map is at {link}" if link else ""
        view, live = View(scene, caption), None
        if as_json or not sys.stdout.isatty():
            say(caption)
            stack.callback(lambda: say(view.summary))
        else:
            live = stack.enter_context(Live(view, auto_refresh=False))
            live.refresh()
            if link and not no_browser:
                _open_browser(link)
        tag_pings = [ping for ping in scene.emissions if ping.source in scene.site.tags]

        def show(received: Received[LiveFix]) -> None:
            checked = Checked.against(scene, tag_pings, received.message)
            view.add(checked)
            if live:
                live.refresh()
            else:
                truth = {"truth": checked.truth, "error_m": round(checked.error_m, 4), "blocked": checked.blocked}
                print_json(msgspec.structs.asdict(checked.fix) | truth)

        site.subscriber.subscribe(connection.topics.tag("+", "fix"), LiveFix, show)
        started_s = time.monotonic()
        while site.now_s < seconds:
            site.step_in_real_time(started_s)


def _open_browser(link: str) -> None:
    """Without a desktop, Python would start a text browser on this terminal. Some others wait until they are closed."""
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

"""`chirpfix replay`."""

import shutil
import sys
import tempfile
import webbrowser
from contextlib import ExitStack, closing, suppress
from itertools import chain
from pathlib import Path

import click

from chirpfix.connection import HUB_SITE_FILE
from chirpfix.errors import ChirpfixError
from chirpfix.events import TagEvent
from chirpfix.hub.outputs import add_outputs
from chirpfix.site import Site, load_site
from chirpfix_tools.history.options import Stretch, history_options
from chirpfix_tools.history.replay import Replay
from chirpfix_tools.output import say
from chirpfix_tools.updates import check_tags, print_update


@click.command()
@click.argument("site_file", metavar="[SITE]", type=Path, required=False)
@history_options
@click.option("--tag", "tags", multiple=True, metavar="NAME", help="Only print this tag. May be repeated.")
@click.option("--events", is_flag=True, help="Only print enter, leave, lost and found.")
@click.option("--current-layout", is_flag=True, help="Take the anchors from SITE, not as they were at the time.")
@click.option("--map", "on_map", is_flag=True, help="Show it on a map of its own, on this machine.")
@click.option("--speed", type=click.FloatRange(0.05, 1000), help="Against real time. [default: flat out; 1 with --map]")
def command(
    site_file: Path | None,
    history: Path | None,
    since: float | None,
    until: float | None,
    tags: tuple[str, ...],
    events: bool,
    current_layout: bool,
    on_map: bool,
    speed: float | None,
) -> None:
    """Run the history's arrivals through the hub again, with the zones that SITE has now.

    It needs no broker, and leaves a running site alone.
    """
    stretch, site_file = Stretch.of(site_file, history, since, until), site_file or HUB_SITE_FILE
    site, arrivals = load_site(site_file), stretch.read("arrival")
    first = next(arrivals)
    check_tags(set(tags) - first.run.layout.site.tags.keys(), site)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chirpfix-replay-"))) / site_file.name
        replay = Replay(site, scratch, first, recorded_layout=not current_layout)
        stack.enter_context(closing(replay.hub))
        if on_map:
            _copy_site(site, site_file, scratch)
            _show_map(replay)
        else:
            add_outputs(replay.hub)
        for update in replay.run(chain([first], arrivals), speed or (1 if on_map else None)):
            if (not tags or update.tag in tags) and (not events or isinstance(update, TagEvent)):
                print_update(update)
        if dropped := replay.hub.drops():
            say("The hub dropped: " + ", ".join(f"{count} {reason}" for reason, count in dropped.items()))
        if on_map and sys.stdin.isatty():
            click.pause("That was the end. Press a key to close the map.", err=True)


def _copy_site(site: Site, site_file: Path, scratch: Path) -> None:
    """The replay's map has a folder of its own, so that it cannot touch the live map's keys."""
    shutil.copyfile(site_file, scratch)
    for floor in site.floors.values():
        if floor.image and (image := site_file.with_name(floor.image)).is_file():
            shutil.copyfile(image, scratch.with_name(floor.image))


def _show_map(replay: Replay) -> None:
    from chirpfix.web.output import LiveMap

    replay.hub.add(live_map := LiveMap(replay.hub, add_outputs(replay.hub)))
    if not (link := live_map.server.link):
        raise ChirpfixError(live_map.server.problem or "the map did not start. Try again without --map.")
    say(f"The replay is at {link}")
    if sys.stdin.isatty():
        webbrowser.open(link)
        click.pause("Press a key to begin.", err=True)

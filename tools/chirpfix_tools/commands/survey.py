"""`chirpfix survey`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.messages import Arrival
from chirpfix.physics import ROOM_TEMPERATURE_C
from chirpfix.site import Site, load_site
from chirpfix.site.checks import nearest
from chirpfix.site.reading import read_site_text
from chirpfix.solver.survey import FEWEST_ANCHORS, Survey, survey
from chirpfix.solver.survey_file import objection, with_positions
from chirpfix_tools.output import print_rows, say
from chirpfix_tools.site_recordings import receive


@click.command()
@click.argument("site_file", metavar="SITE", type=Path)
@click.argument("recordings", metavar="[FOLDER]", type=Path, required=False)
@click.option("--write", is_flag=True, help="Put the positions in the site file, keeping its comments.")
@click.option("--area", metavar="NAME", help="Only this area.")
@click.option("--connection", type=Path, metavar="FILE", help="Live: the hub's connection file.")
@click.option("--broker", metavar="URL", help="Live: a broker that needs no password.")
@click.option("--rounds", type=click.IntRange(3, 100), default=8, show_default=True, help="Live: pings per speaker.")
def command(
    site_file: Path,
    recordings: Path | None,
    write: bool,
    area: str | None,
    connection: Path | None,
    broker: str | None,
    rounds: int,
) -> None:
    """Find the anchors' positions from their own speakers: in FOLDER's recordings, or else live over MQTT."""
    site = load_site(site_file)
    areas = _areas(site, site_file, area)
    received: list[tuple[float, Arrival]]
    if recordings:
        received = list(receive(site, recordings, None))
    else:
        from chirpfix_tools.live_survey import sound_out

        received = sound_out(site_file, site, areas, connection, broker, rounds)
    surveys = {name: survey(site, received, name) for name in areas}
    print_rows(_rows(surveys))
    for name, result in surveys.items():
        if site.area(name).temperature_c is None:
            say(f"Assumed {ROOM_TEMPERATURE_C:g} C. Give temperature_c: each degree changes the lengths by 0.17 %.")
        if not write and (reason := objection(site, name, result)):
            say(f'Not ready to be written for area "{name}": {reason}')
    if write:
        write_atomically(site_file, with_positions(read_site_text(site_file), surveys))
        say(f"Wrote the positions to {site_file}.")


def _areas(site: Site, site_file: Path, chosen: str | None) -> list[str]:
    if chosen:
        if chosen not in site.area_names():
            raise ChirpfixError(f"{site_file}: there is no area {chosen!r}. {nearest(chosen, site.area_names())}")
        return [chosen]
    areas = [name for name in site.area_names() if len(site.anchors_in(name)) >= FEWEST_ANCHORS]
    if not areas:
        raise ChirpfixError(f"{site_file}: anchors: a survey needs {FEWEST_ANCHORS} in one area. Add anchors.")
    for name in set(site.area_names()) - set(areas):
        say(f'Area "{name}" has too few anchors to survey. Type their positions.')
    return areas


def _rows(surveys: dict[str, Survey]) -> Iterator[dict[str, Any]]:
    for result in surveys.values():
        for name, found in result.anchors.items():
            x, y, z = found.position.round(4).tolist()
            errors = {"sigma_m": round(found.sigma_m, 4), "residual_m": round(found.residual_m, 4)}
            yield {"anchor": name, "x": x, "y": y, "z": z, **errors, "links": found.links, "blocked": found.blocked}

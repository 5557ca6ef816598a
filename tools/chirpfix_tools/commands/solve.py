"""`chirpfix solve`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.physics import ROOM_TEMPERATURE_C, sound_speed_mps
from chirpfix.site import Site, load_site
from chirpfix.site.checks import REACH_M, WIDEST_AREA_M, nearest
from chirpfix.solver.table import solve_rows
from chirpfix_tools.output import print_rows, progress, say
from chirpfix_tools.tables import Table, column_key, read_table

LIGHT_MPS = 299_702_547.0  # in air
P_LOS = ".p_los"


@click.command()
@click.argument("site_file", metavar="SITE", type=Path)
@click.argument("table_file", metavar="TABLE.csv", type=Path)
@click.option("--height", type=float, help="The source's height in metres, to solve in 2-D.")
@click.option("--speed", metavar="M/S|light", help="The propagation speed. [default: sound, at the site's temperature]")
def command(site_file: Path, table_file: Path, height: float | None, speed: str | None) -> None:
    """Print a position for each row of arrival times.

    The header names the anchors. A row holds one ping's arrival times in seconds, on a clock common to the row, and
    is empty where the ping was not heard. A column ANCHOR.p_los may give the chance that each path was clear.
    """
    site = load_site(site_file, solving=height is None)
    table = read_table(table_file, known=site.anchors)
    names = _anchor_columns(site, table, 4 if height is None else 3)
    area = site.area(site.anchors[names[0]].area)
    speed_mps = _speed_mps(speed, ROOM_TEMPERATURE_C if area.temperature_c is None else area.temperature_c)
    times_s = table.numbers(names)
    _check_seconds(table, times_s, speed_mps)
    anchors = np.array([site.anchors[name].position for name in names])
    if height is not None and not np.abs(anchors[:, 2] - height).min() <= REACH_M:
        raise click.BadParameter("that is out of every anchor's reach. Give it in metres.", param_hint="--height")
    fixes = solve_rows(anchors, times_s, speed_mps, _p_los(table, names), area.bounds, height)

    def rows(advance: Callable[[float], None]) -> Iterator[dict[str, Any]]:
        for fix in fixes:
            x, y, z = fix.position.round(4).tolist()
            late = np.isfinite(times_s[fix.row]) & ~fix.clear
            paths = {"los": np.compress(fix.clear, names).tolist(), "nlos": np.compress(late, names).tolist()}
            yield {"row": int(table.rows[fix.row]), "x": x, "y": y, "z": z, "r95_m": round(fix.r95_m, 4), **paths}
            advance(1)

    with progress("Solving", len(table)) as advance:
        unsolved = len(table) - print_rows(rows(advance), ("row", "x", "y", "z", "r95_m", "nlos"))
    if unsolved:
        say(f"{unsolved} of {len(table)} rows settle no position. Bounds in the site file, or --height, may help.")


def _anchor_columns(site: Site, table: Table, fewest: int) -> list[str]:
    names = [name for name in site.anchors if table.has(name)]
    for name in names:
        if site.anchors[name].position is None:
            raise ChirpfixError(f'anchor "{name}" has a column but no position. Add that to the site file.')
    used = {column_key(name + suffix) for name in names for suffix in ("", P_LOS)}
    others = [column for column in table.header if column and column_key(column) not in used]
    if len(names) < fewest:
        advice = f"There is no anchor {others[0]!r}. {nearest(others[0], site.anchors)}" if others else "Add columns."
        raise ChirpfixError(f"{table.source}: the header names {len(names)} anchors, and {fewest} are needed. {advice}")
    if others:
        say(f"{table.source}: passing over columns that name no anchor: {', '.join(map(repr, others[:8]))}.")
    return names


def _speed_mps(speed: str | None, temperature_c: float) -> float:
    if speed is None:
        return sound_speed_mps(temperature_c)
    try:
        speed_mps = LIGHT_MPS if speed.casefold() == "light" else float(speed)
    except ValueError:
        speed_mps = 0
    if not 100 <= speed_mps <= 3e8:
        raise click.BadParameter('give metres a second, such as 343, or "light".', param_hint="--speed")
    return speed_mps


def _check_seconds(table: Table, times_s: np.ndarray, speed_mps: float) -> None:
    spans_m = (np.fmax.reduce(times_s, axis=1) - np.fmin.reduce(times_s, axis=1)) * speed_mps
    if np.count_nonzero(spans_m > 2 * WIDEST_AREA_M) > len(spans_m) / 2:
        raise ChirpfixError(
            f"{table.source}: a row's times differ by about {np.nanmedian(spans_m):.0f} m of travel. "
            "Give them in seconds, on one clock per row, and check --speed."
        )


def _p_los(table: Table, names: list[str]) -> np.ndarray:
    p_los = np.full((len(table), len(names)), np.nan)
    if given := [index for index, name in enumerate(names) if table.has(name + P_LOS)]:
        p_los[:, given] = table.numbers([names[index] + P_LOS for index in given])
    for row, index in np.argwhere((p_los < 0) | (p_los > 1))[:1]:
        raise table.fault(row, names[index] + P_LOS, "is no probability", "Give a number from 0 to 1")
    return p_los

"""`chirpfix plan`."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import click
import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.site import load_site
from chirpfix.site.checks import nearest
from chirpfix_tools.output import print_rows, say
from chirpfix_tools.planning.expected_error import AreaForecast, Assumptions, forecast

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
CARRIED_HEIGHT_M = 1.2


@click.command(context_settings={"show_default": True})
@click.argument("site_file", metavar="SITE", type=Path)
@click.option("-o", "--output", type=Path, help="The picture, as PNG, SVG or PDF.  [default: SITE-plan.png]")
@click.option("--no-picture", is_flag=True, help="Only print the figures.")
@click.option("--area", metavar="NAME", help="Only this area.")
@click.option("--height", type=click.FloatRange(0, 30), default=CARRIED_HEIGHT_M, help="The tag's, above the floor.")
@click.option("--height-known", is_flag=True, help="The site file will give the tag's height, so solve in 2-D.")
@click.option("--range", "range_m", type=click.FloatRange(0.5, 60), default=10.0, help="How far a ping is heard.")
@click.option("--placing", type=click.FloatRange(0, 1), default=0.01, help="Error of each anchor's coordinates.")
def command(
    site_file: Path,
    output: Path | None,
    no_picture: bool,
    area: str | None,
    height: float,
    height_known: bool,
    range_m: float,
    placing: float,
) -> None:
    """Draw the error to expect from SITE's anchors, with all paths clear and with one blocked. Lengths are metres."""
    site, output = load_site(site_file), output or Path(f"{site_file.stem}-plan.png")
    if output.suffix.lower() not in PICTURE_SUFFIXES:
        raise ChirpfixError(f"{output}: the picture's name must end in {', '.join(PICTURE_SUFFIXES)}.")
    if math.isnan(height + range_m + placing):
        raise ChirpfixError("--height, --range and --placing take numbers, in metres.")
    if not site.anchors:
        raise ChirpfixError(f"{site_file}: anchors: there are none. Add an [anchors.NAME] with a position for each.")
    if area and area not in site.area_names():
        raise ChirpfixError(f'--area: no anchor is in "{area}". {nearest(area, site.area_names())}')
    assumed = Assumptions(height_m=height, height_known=height_known, range_m=range_m, placing_m=placing)
    forecasts = [forecast(site, name, assumed) for name in ([area] if area else site.area_names())]
    print_rows(map(_summary, forecasts))
    for one in forecasts:
        if one.mirrored:
            shape = "line" if height_known else "plane"
            advice = "Spread them out" if height_known else "Mix high and low ones"
            say(f'The anchors of "{one.area}" are nearly in one {shape}, so a mirror image fits too. {advice}.')
    if not height_known and site.tags and all(tag.height is not None for tag in site.tags.values()):
        say("Every tag in the site file has a height. Add --height-known to plan for that.")
    if not no_picture:
        from chirpfix_tools.planning.picture import draw

        floors = defaultdict(list)
        for one in forecasts:
            floors[site.area(one.area).floor].append(one)
        known = "known" if height_known else "unknown"
        draw(
            floors,
            f"{site.name}: a tag {height:g} m above the floor (height {known}), heard within {range_m:g} m",
            output,
        )
        say(f"Drew {output}.")


def _summary(one: AreaForecast) -> dict[str, Any]:
    row: dict[str, Any] = {"area": one.area}
    for prefix, error_m in (("", one.clear_m), ("blocked_", one.blocked_m)):
        median_m, p95_m = np.quantile(error_m, [0.5, 0.95], method="higher").round(4).tolist()
        row[f"{prefix}covered"] = round(float(np.isfinite(error_m).mean()), 3)
        row[f"{prefix}median_m"], row[f"{prefix}p95_m"] = (m if math.isfinite(m) else None for m in (median_m, p95_m))
    return row | {"most_needed": one.most_needed}

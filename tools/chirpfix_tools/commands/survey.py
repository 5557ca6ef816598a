"""`chirpfix survey`."""

from pathlib import Path

import click
import tomlkit

from chirpfix.errors import ChirpfixError
from chirpfix.files import write_atomically
from chirpfix.site import Site, load_site, parse_site
from chirpfix.site.reading import read_site_text
from chirpfix.solver.survey import Survey, survey
from chirpfix_tools.output import print_rows, say
from chirpfix_tools.site_recordings import receive

HINT = "Give four anchors that are not all level a guess, within a metre, as near = [x, y, z]."


@click.command()
@click.argument("site_file", metavar="SITE", type=Path)
@click.argument("recordings", metavar="FOLDER", type=Path)
@click.option("--write", is_flag=True, help="Put the positions in the site file.")
def command(site_file: Path, recordings: Path, write: bool) -> None:
    """Find the anchors' positions from their own speakers."""
    site = load_site(site_file)
    received = list(receive(site, recordings, None))
    surveys = {area: survey(site, received, area) for area in site.area_names()}
    print_rows(
        {
            "anchor": name,
            **dict(zip("xyz", found.position.round(4).tolist(), strict=True)),
            "sigma_m": round(found.sigma_m, 4),
            "residual_m": round(found.residual_m, 4),
            "links": found.links,
            "blocked": found.blocked,
        }
        for result in surveys.values()
        for name, found in result.anchors.items()
    )

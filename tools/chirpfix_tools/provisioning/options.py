"""The arguments that the provisioning commands share."""

from pathlib import Path

import click

site_argument = click.argument("site_file", metavar="SITE", type=Path)
folder_option = click.option(
    "--folder", type=Path, metavar="FOLDER", help="The site's secrets.  [default: beside SITE, ending in -secrets]"
)

"""The arguments that the provisioning commands share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from chirpfix.errors import ChirpfixError

PUBLIC_KEY = re.compile(r"(ssh|ecdsa|sk)-\S+ AAAA[A-Za-z0-9+/=]+( .*)?")
LARGEST_KEY_FILE_BYTES = 1 << 16

site_argument = click.argument("site_file", metavar="SITE", type=Path)
folder_option = click.option(
    "--folder", type=Path, metavar="FOLDER", help="The site's secrets.  [default: beside SITE, ending in -secrets]"
)
bundle_option = click.option(
    "--bundle", "bundles", type=Path, default="dist", show_default=True, help="A bundle, or a folder of them."
)


def password(prompt: str, variable: str) -> str:
    """Never an option, since those stay in the shell's history."""
    if variable in os.environ:
        return os.environ[variable]
    return click.prompt(prompt, default="", show_default=False, hide_input=True, err=True)


def _public_keys(context: click.Context, option: click.Parameter, paths: tuple[Path, ...]) -> str:
    keys = []
    for path in paths:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = [line.strip() for line in file.read(LARGEST_KEY_FILE_BYTES).splitlines() if line.strip()]
        if not lines or not all(map(PUBLIC_KEY.fullmatch, lines)):
            raise ChirpfixError(f"{path}: this is not a public SSH key. Give the file that ends in .pub.")
        keys += lines
    return "".join(f"{key}\n" for key in keys)


def _time_zone(context: click.Context, option: click.Parameter, name: str | None) -> str:
    import zoneinfo

    import tzlocal

    from chirpfix.site.checks import nearest

    if name is None:
        return tzlocal.get_localzone_name() or "UTC"
    if name not in (known := zoneinfo.available_timezones()):
        raise ChirpfixError(f'--time-zone: there is no "{name}". {nearest(name, sorted(known))}')
    return name


def set_up_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `ssh_keys`, `time_zone`, `bundles`, `folder` and `yes`, for a command that sets up a Pi."""
    ssh_key = click.option(
        "--ssh-key", "ssh_keys", type=click.Path(exists=True, dir_okay=False, path_type=Path), multiple=True,
        callback=_public_keys, help="A public key of yours that may log in, besides the site's.",
    )  # fmt: skip
    time_zone = click.option(
        "--time-zone", callback=_time_zone, metavar="ZONE", help="For quiet hours.  [default: this computer's]"
    )
    yes = click.option("--yes", is_flag=True, help="Do not ask first.")
    return ssh_key(time_zone(bundle_option(folder_option(yes(command)))))

"""`chirpfix update`."""

from dataclasses import asdict
from pathlib import Path

import click

from chirpfix.errors import ChirpfixError
from chirpfix_tools.output import print_rows
from chirpfix_tools.provisioning import options
from chirpfix_tools.provisioning.folder import SiteFolder
from chirpfix_tools.provisioning.machine import Machine
from chirpfix_tools.provisioning.updating import Update, back_up_hub


@click.command()
@options.site_argument
@click.argument("names", nargs=-1)
@click.option("--keep-version", is_flag=True, help="Send only credentials and settings. Needs no bundle.")
@click.option("--send-site", is_flag=True, help="Also replace the hub's site file with SITE.")
@click.option("--backup-only", is_flag=True, help="Only copy the hub's files into the secrets folder.")
@click.option("--at", "places", multiple=True, metavar="NAME=HOST[:PORT]", help="Where its .local name does not work.")
@options.bundle_option
@options.folder_option
def command(
    site_file: Path,
    names: tuple[str, ...],
    keep_version: bool,
    send_site: bool,
    backup_only: bool,
    places: tuple[str, ...],
    bundles: Path,
    folder: Path | None,
) -> None:
    """Upgrade the Pis NAMES, or all of them, over SSH. One that does not come up is rolled back.

    The hub is backed up first, and "chirpfix flash" puts that backup on its next card.
    """
    if backup_only and (names or send_site):
        raise click.UsageError("--backup-only reads the hub and sends nothing. Leave out the names and --send-site.")
    secrets = SiteFolder.beside(site_file, folder)
    machines = Machine.of_site(site_file, secrets, names)
    addresses = {name: address for name, _, address in (place.partition("=") for place in places)}
    if not (all(addresses.values()) and set(addresses) <= set(secrets.machines())):
        raise click.UsageError("--at takes one of the site's Pis and its address, such as --at door=192.168.1.31.")
    if send_site and not machines[0].is_hub:
        raise click.UsageError(f'--send-site goes to the hub. Add "{secrets.settings().hub}" to the names.')
    if backup_only:
        back_up_hub(machines[0], addresses.get(machines[0].name))
        return

    outcomes = list(Update(None if keep_version else bundles, send_site, addresses).of_all(machines))

    print_rows(map(asdict, outcomes))
    if missed := [outcome.name for outcome in outcomes if outcome.result != "updated"]:
        raise ChirpfixError(f"not updated: {', '.join(missed)}. Mend the cause above, and run this again for those.")

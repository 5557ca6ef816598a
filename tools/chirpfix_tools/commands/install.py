"""`chirpfix install`."""

from pathlib import Path

import click

from chirpfix.errors import ChirpfixError
from chirpfix_tools.output import say
from chirpfix_tools.provisioning import options
from chirpfix_tools.provisioning.boot import with_overlay
from chirpfix_tools.provisioning.bundle import find_bundle
from chirpfix_tools.provisioning.folder import SiteFolder
from chirpfix_tools.provisioning.machine import ADMIN, File, Machine
from chirpfix_tools.provisioning.remote import as_owner
from chirpfix_tools.provisioning.updating import keep_what_is_replaced


@click.command()
@options.site_argument
@click.argument("name")
@click.argument("address", metavar="[USER@]HOST[:PORT]")
@click.option("--reboot/--no-reboot", default=True, help="The overlay and the services start at the next boot.")
@options.set_up_options
def command(
    site_file: Path,
    name: str,
    address: str,
    reboot: bool,
    ssh_keys: str,
    time_zone: str,
    bundles: Path,
    folder: Path | None,
    yes: bool,
) -> None:
    """Make a running Pi the anchor NAME, or "hub", over SSH. USER needs sudo. The Pi's network is left as it is."""
    (machine,) = Machine.of_site(site_file, SiteFolder.beside(site_file, folder), [name])
    remote = as_owner(address)
    facts = remote.facts()
    bundle = find_bundle(bundles, facts.release)
    if facts.config_txt is None:
        raise ChirpfixError(f"{address}: it has no /boot/firmware/config.txt. Give a Pi that runs Raspberry Pi OS.")
    if machine.is_broker and facts.other_broker_settings:
        raise ChirpfixError(
            f"{address}: its Mosquitto is already set up, in {facts.other_broker_settings[0]}, and the site's rules "
            'would shut its clients out. Use it as it is with "chirpfix provision --broker", or remove that set-up.'
        )
    if not yes:
        steps = f"be renamed {machine.host_name}, get the user {ADMIN} with sudo" + ", and restart" * reboot
        click.confirm(f"{address} will {steps}. Go on?", abort=True, err=True)
    if machine.is_hub:
        keep_what_is_replaced(machine, facts)
    overlay = [File("/boot/firmware/config.txt", with_overlay(facts.config_txt))] if machine.is_anchor else []
    remote.apply(machine.payload(bundle, machine.system(time_zone, None, ssh_keys, *overlay)), "install", reboot)
    say(f'Once it has restarted it is {machine.host_name}.local, and "chirpfix status" lists its anchor.')

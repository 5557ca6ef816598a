"""`chirpfix flash`."""

from collections.abc import Callable, Iterator
from pathlib import Path

import click

from chirpfix.errors import ChirpfixError
from chirpfix.files import replacing
from chirpfix_tools.output import progress, say
from chirpfix_tools.provisioning import options
from chirpfix_tools.provisioning.boot import prepare_partition, release_of
from chirpfix_tools.provisioning.bundle import PYTHON_OF_RELEASE, find_bundle
from chirpfix_tools.provisioning.card import Card
from chirpfix_tools.provisioning.folder import SiteFolder
from chirpfix_tools.provisioning.image import Image, open_image, write_sparsely
from chirpfix_tools.provisioning.machine import Machine
from chirpfix_tools.provisioning.partition import MountedPartition, Partition
from chirpfix_tools.provisioning.wifi import Wifi


@click.command()
@options.site_argument
@click.argument("name")
@click.argument("source", type=Path)
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write the prepared image to this .img file.")
@click.option("--card", "device", type=Path, metavar="DEVICE", help="Write it to this card, such as /dev/sdb (Linux).")
@click.option(
    "--wifi", "network", metavar="SSID", help="Its password is asked for, or read from CHIRPFIX_WIFI_PASSWORD."
)
@click.option("--country", metavar="CODE", help="Where the Wi-Fi is, such as US.")
@click.option("--release", type=click.Choice(list(PYTHON_OF_RELEASE), False), help="If it is not recognised rightly.")
@options.set_up_options
def command(
    site_file: Path,
    name: str,
    source: Path,
    output: Path | None,
    device: Path | None,
    network: str | None,
    country: str | None,
    release: str | None,
    ssh_keys: str,
    time_zone: str,
    bundles: Path,
    folder: Path | None,
    yes: bool,
) -> None:
    """Prepare a card for the anchor NAME, or for "hub". Its first boot needs no internet.

    SOURCE is a stock 64-bit Raspberry Pi OS Lite image (.img or .img.xz), with -o or --card.
    Or it is the mounted boot partition of a card that already holds one, and is changed in place.
    """
    if source.is_dir() and (output or device):
        raise click.UsageError("a boot partition is changed in place. Leave out -o and --card.")
    if source.is_file() and bool(output) == bool(device):
        raise click.UsageError("say where the image should go: either -o FILE or --card DEVICE.")
    if output and (output.suffix.lower() != ".img" or output.resolve() == source.resolve()):
        raise click.UsageError("-o needs a name that ends in .img, and is not the stock image's.")
    if bool(network) != bool(country):
        raise click.UsageError("--wifi and --country go together: a Pi keeps Wi-Fi off until it knows the country.")
    (machine,) = Machine.of_site(site_file, SiteFolder.beside(site_file, folder), [name])
    card = Card.inspect(device) if device else None
    wifi = None
    if network and country:
        wifi = Wifi(network, options.password(f"{network}'s password", "CHIRPFIX_WIFI_PASSWORD"), country.upper())

    def prepare(partition: Partition) -> None:
        recognised = release_of(partition)
        bundle = find_bundle(bundles, release or recognised)
        payload = machine.payload(bundle, machine.system(time_zone, wifi, ssh_keys))
        prepare_partition(partition, machine, payload, wifi.country if wifi else None)
        say(f"{name}: chirpfix {bundle.build} for {bundle.manifest.release}, as {machine.host_name}.local")

    if source.is_dir():
        prepare(MountedPartition(source))
    else:
        with open_image(source) as image:
            prepare(image.boot)
            if card:
                _write_card(image, card, yes)
            elif output:
                _write_file(image, output)
    if not wifi:
        say("No --wifi was given, so it needs Ethernet, or Wi-Fi that Raspberry Pi Imager has set.")
    say("Done. It holds passwords until its first boot, in which the Pi restarts a few times.")


def _write_card(image: Image, card: Card, agreed: bool) -> None:
    if image.size > card.size:
        raise ChirpfixError(f"{card}: the image needs {image.size / 1e9:.1f} GB. Put in a larger card.")
    if not agreed:
        click.confirm(f"Erase everything on {card}?", abort=True, err=True)
    if Card.inspect(card.path) != card:
        raise ChirpfixError(f"{card.path}: this is now another disk. Run this again.")
    with progress("Writing, then reading back", 2 * image.size) as advance:
        card.write(image.chunks(), advance)


def _write_file(image: Image, output: Path) -> None:
    with replacing(output, 0o600) as scratch, scratch.open("wb") as file, progress("Writing", image.size) as advance:
        scratch.chmod(0o600)
        write_sparsely(file, _counted(image.chunks(), advance))


def _counted(chunks: Iterator[bytes], advance: Callable[[float], None]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk
        advance(len(chunk))

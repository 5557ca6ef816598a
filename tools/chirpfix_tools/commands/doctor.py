"""`chirpfix doctor`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from chirpfix.anchor.alsa import AlsaMicrophone, AlsaPlayer
from chirpfix.connection import ANCHOR_FILE, Connection
from chirpfix.errors import ChirpfixError
from chirpfix.site import Anchor, Site, Speaker, load_site
from chirpfix.sound.ping import ping_waveform
from chirpfix_tools.connecting import anchor_options, find_anchor
from chirpfix_tools.doctor import board, sound
from chirpfix_tools.doctor.finding import Finding
from chirpfix_tools.doctor.network import check_network
from chirpfix_tools.output import print_rows

ROOT = Path("/")
QUIET_S = 1.0


@click.command()
@anchor_options
@click.option("--silent", is_flag=True, help="Do not play a ping.")
def command(silent: bool, **which: Any) -> None:
    """Check this anchor's wiring and settings, and name what to fix. It plays one ping.

    Stop the anchor service first, since it holds the sound card. With no site yet, it checks the hardware alone.
    """
    site_file = which["site_file"]
    in_a_site = bool(site_file or which["connection_file"] or ANCHOR_FILE.parent.exists())
    connection = find_anchor(**which, unprovisioned=None if in_a_site else Connection(site="site", name="anchor"))
    network, site = check_network(connection) if in_a_site else ([Finding("broker", "skipped", "no site yet.")], None)
    site = site or (load_site(site_file) if site_file else _bare_site(connection.name))
    findings = [
        board.check_overlay(connection.device, ROOT),
        *_check_sound(connection, site, silent),
        board.check_cpu(site, connection.name),
        board.check_power(ROOT),
        board.check_wifi(ROOT),
        *network,
    ]
    print_rows(finding._asdict() for finding in findings)
    if failed := [finding.check for finding in findings if finding.result == "fail"]:
        raise ChirpfixError(f"fix these, then run it again: {', '.join(failed)}.")


def _bare_site(anchor: str) -> Site:
    return Site(anchors={anchor: Anchor()}, speakers={"speaker": Speaker(code=1, anchor=anchor)})


def _check_sound(connection: Connection, site: Site, silent: bool) -> Iterator[Finding]:
    microphones = 2 if site.anchors.get(connection.name, Anchor()).second_microphone else 1
    own = [(name, each) for name, each in site.speakers.items() if each.anchor == connection.name and not silent]
    with (
        AlsaMicrophone(connection.device) as microphone,
        AlsaPlayer(connection.playback_device or connection.device) as player,
    ):
        player.prepare(bool(own))
        try:
            heard, rate, gaps = sound.listen(microphone, QUIET_S)
        except ChirpfixError as error:
            yield Finding("device", "fail", str(error))
            return
        if gaps:
            yield Finding("device", "fail", f"it lost samples {gaps} times in a second. Stop other busy programs.")
        else:
            yield Finding("device", "ok", f'"{connection.device}" gives {heard.shape[1]} channels at {rate} Hz.')
        yield (channels := sound.check_channels(heard, microphones))
        quiet, response = heard[:, 0], Finding("response", "skipped", "it needs a working microphone and a speaker.")
        if own and channels.result == "ok":
            (name, speaker), band_hz = own[0], site.signal.band_hz
            try:
                ping = ping_waveform(speaker.code, band_hz) * speaker.gain
                heard = sound.ping_and_listen(microphone, player, name, ping)
                response = sound.check_response(quiet, heard[:, 0], rate, speaker.code, band_hz)
            except ChirpfixError as error:
                response = Finding("response", "fail", str(error))
    yield sound.check_clipping(heard, microphones)
    yield response

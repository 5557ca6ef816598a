"""`chirpfix locate`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from chirpfix.errors import ChirpfixError
from chirpfix.messages import Fix
from chirpfix.offline import answers
from chirpfix.site import load_site
from chirpfix_tools.output import print_rows, say
from chirpfix_tools.site_recordings import receive

COLUMNS = ("tag", "t", "x", "y", "z", "r95_m", "los", "nlos")


@click.command()
@click.argument("site_file", metavar="SITE", type=Path)
@click.argument("recordings", metavar="FOLDER_OR_FILE", type=Path)
@click.option("--model", type=Path, help='A line-of-sight model from "chirpfix train".')
def command(site_file: Path, recordings: Path, model: Path | None) -> None:
    """Print a fix for each tag ping.

    A folder holds <anchor>.wav or .flac for each anchor, started within 0.25 s of each other. One file holds a
    channel per anchor, in the site file's order; its channels share a clock, so it needs no speaker.
    """
    site = load_site(site_file, solving=True)
    if not site.tags:
        raise ChirpfixError(f"{site_file}: tags: there is none to locate. Add [tags.NAME] with a code.")
    if recordings.is_dir() and not any(map(site.speaker_position, site.speakers.values())):
        advice = "Add [speakers.NAME] with a code and a place, or record all anchors into one multichannel file."
        raise ChirpfixError(f"{site_file}: speakers: separate recordings need one to tie their clocks. {advice}")
    unanswered: Counter[str] = Counter()

    def fixes() -> Iterator[dict[str, Any]]:
        for answer in answers(site, receive(site, recordings, model), shared_clock=not recordings.is_dir()):
            if isinstance(answer, Fix):
                yield asdict(answer)
            else:
                unanswered[answer.detail] += 1

    if not print_rows(fixes(), COLUMNS) and not unanswered:
        say('No tag was heard. Check the codes and the band, and try "chirpfix detect" on one recording.')
    for detail, count in unanswered.most_common():
        say(f"No fix for {count} ping(s). {detail}")

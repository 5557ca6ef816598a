"""`chirpfix detect`."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from chirpfix.anchor.listener import Ear
from chirpfix.errors import ChirpfixError
from chirpfix.los.classifier import LosClassifier
from chirpfix.los.features import NINE
from chirpfix.offline import EPOCH, check_finite
from chirpfix.site import load_site
from chirpfix.sound.arithmetic import Arithmetic
from chirpfix.sound.channel import Channel, Detection
from chirpfix.sound.detector import Detector
from chirpfix.sound.paired import PairedDetector
from chirpfix.sound.ping import PING_S, Sweep
from chirpfix.sound.plain import LONGEST_S, PlainDetector, linear_chirp, occupied_band
from chirpfix.sound.receiver import ReadDetection, Receiver
from chirpfix_tools.output import print_rows, progress, say
from chirpfix_tools.recordings import Recording
from chirpfix_tools.site_recordings import channel_blocks, open_for

COLUMNS = ("source", "t", "los", "p_los", "snr_db", "radial_mps")
KEYS = (*COLUMNS, "sigma_s", "tdoa_s", "reference", "features")
MOST_PLOTTED = 12


@click.command()
@click.argument("paths", metavar="[SITE] FILE", nargs=-1, required=True, type=Path)
@click.option("--chirp", metavar="F0:F1:SECONDS", help="Look for this linear chirp; no site file is needed.")
@click.option("--template", type=Path, metavar="FILE", help="Look for the sound in this file; no site file is needed.")
@click.option("--channel", type=click.IntRange(min=1), default=1, show_default=True, help="Which channel to hear.")
@click.option("--plot", is_flag=False, flag_value="", metavar="[PNG]", help="Draw the first arrivals' responses.")
@click.option("--model", type=Path, help='A line-of-sight model from "chirpfix train".')
@click.option("--integer", is_flag=True, help="Listen in fixed point, as a microcontroller would. It cancels nothing.")
def command(
    paths: tuple[Path, ...],
    chirp: str | None,
    template: Path | None,
    channel: int,
    plot: str | None,
    model: Path | None,
    integer: bool,
) -> None:
    """Print each arrival in FILE. `t` is when the ping's first sample arrived, from the file's start."""
    if plot and Path(plot).suffix.lower() in (".wav", ".flac", ".toml"):
        raise click.UsageError(f"--plot would overwrite {plot}. Put it last, or give it a name such as plot.png.")
    if len(paths) != (1 if chirp or template else 2) or (chirp and template):
        raise click.UsageError("Give SITE and FILE, or only FILE with one of --chirp and --template.")
    detector: Detector | Receiver
    arithmetic = _integer_arithmetic() if integer else None
    if chirp or template:
        recording, detector = (
            _for_template(template, paths[0], arithmetic) if template else _for_chirp(str(chirp), paths[0], arithmetic)
        )
        sources, speakers = {0: "chirp" if chirp else "template"}, set()
    else:
        site = load_site(paths[0])
        if not (sources := site.sources_by_code(getattr(site.anchors.get(paths[1].stem), "area", None))):
            raise ChirpfixError(f"{paths[0]}: tags: there is no tag or speaker to listen for. Add one with a code.")
        recording, speakers = open_for(paths[1], Sweep.in_band(site.signal.band_hz).high_hz), set(site.speakers)
        if arithmetic:
            detector = PairedDetector(site.signal.band_hz, sources, recording.rate, arithmetic)
        else:
            detector = Detector(site.signal.band_hz, sources, recording.rate)
    if channel > recording.channels:
        raise ChirpfixError(f"{recording.path}: it has {recording.channels} channel(s). Give --channel one of those.")
    ear = Ear(recording.path.stem, 0, EPOCH, sources, speakers, LosClassifier.load(model))
    plotted: list[tuple[dict[str, Any], Channel]] = []

    def rows(advance: Callable[[float], None]) -> Iterator[dict[str, Any]]:
        blocks = channel_blocks(recording, slice(channel - 1, channel), advance)
        for detection in _detections(detector, blocks, str(recording.path)):
            arrival = ear.arrival(detection)
            row = {key: getattr(arrival, key) for key in KEYS}
            if isinstance(detection, ReadDetection) and detection.nine:
                row["features"] = {name: round(value, 4) for name, value in zip(NINE, detection.nine, strict=True)}
            if len(plotted) < MOST_PLOTTED:
                plotted.append((row, detection.channel))
            yield row

    with progress("Listening", recording.duration_s) as advance:
        count = print_rows(rows(advance), COLUMNS)
    if not count:
        say("No arrival. Check the band, and that the recorder keeps it: voice recorders often cut off at 16 kHz.")
    elif plot is not None:
        from chirpfix_tools.channel_plot import plot_channels

        picture = Path(plot or f"{recording.path.stem}-arrivals.png")
        plot_channels(plotted, picture)
        say(f"Drew {len(plotted)} of {count} arrivals in {picture}.")


def _integer_arithmetic() -> Arithmetic:
    from chirpfix.sound.integer import IntegerArithmetic

    return IntegerArithmetic()


def _detections(detector: Detector | Receiver, blocks: Iterable[np.ndarray], name: str) -> Iterator[Detection]:
    for block in blocks:
        check_finite(block, name)
        yield from detector.hear(block[:, 0])
    yield from detector.finish()


def _for_chirp(chirp: str, path: Path, arithmetic: Arithmetic | None) -> tuple[Recording, PlainDetector]:
    try:
        first_hz, last_hz, length_s = map(float, chirp.split(":"))
        if not (first_hz >= 0 and last_hz >= 0 and 0 < length_s <= LONGEST_S):
            raise ValueError(chirp)
    except ValueError:
        message = f"give hertz, hertz and seconds (at most {LONGEST_S:g}), such as 16000:21000:0.05."
        raise click.BadParameter(message, param_hint="--chirp") from None
    sweep = Sweep(min(first_hz, last_hz), max(first_hz, last_hz))
    recording = open_for(path, sweep.high_hz, min(length_s, PING_S))
    template = linear_chirp(first_hz, last_hz, length_s, recording.rate)
    return recording, PlainDetector(template, recording.rate, sweep, recording.rate, arithmetic)


def _for_template(template_path: Path, path: Path, arithmetic: Arithmetic | None) -> tuple[Recording, PlainDetector]:
    played = Recording.open(template_path)
    template = next(played.blocks(LONGEST_S + 1), np.zeros((1, 1)))[:, 0]
    check_finite(template, str(template_path))
    sweep = occupied_band(template, played.rate)
    recording = open_for(path, sweep.high_hz, min(played.duration_s, PING_S))
    return recording, PlainDetector(template, played.rate, sweep, recording.rate, arithmetic)

"""`chirpfix compare`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import click
import msgspec
import numpy as np

from chirpfix.errors import ChirpfixError
from chirpfix.los.classifier import LosClassifier
from chirpfix.messages import Fix
from chirpfix.offline import locate
from chirpfix.site import Site, load_site
from chirpfix.sound.ping import SAMPLE_RATE
from chirpfix_tools.output import print_rows, progress
from chirpfix_tools.paper_chain import check_site, paper_fixes, receive
from chirpfix_tools.recordings import Recording
from chirpfix_tools.simulator import TrueFix, render, score, true_fixes
from chirpfix_tools.simulator.folder import SITE_FILE, read_truth
from chirpfix_tools.simulator.settings import SCENE_LIST, check_audio_size, named_scene, seconds_option, set_option

Run = tuple[Site, dict[str, np.ndarray], list[TrueFix]]

SEEDS_APART_S = 10_000  # several seeds are scored as one long run
COLUMNS = ("scene", "method", "pings", "answered", "median_m", "p95_m", "wrong")


@click.command(epilog=SCENE_LIST)
@click.argument("names", metavar="[SCENE|FOLDER]...", nargs=-1)
@click.option("--seed", default=0, show_default=True, help="The first seed.")
@click.option("--seeds", type=click.IntRange(1, 100), default=1, show_default=True, help="How many to pool.")
@seconds_option
@set_option
@click.option("--model", type=Path, metavar="FILE", help="The paper's classifier. [default: the shipped model]")
def command(
    names: tuple[str, ...], seed: int, seeds: int, seconds: float | None, settings: tuple[str, ...], model: Path | None
) -> None:
    """Score chirpfix and the dual-receiving paper's chain on the same sound.

    Give scenes (by default square and walk), or folders that `chirpfix simulate` wrote.
    """
    classifier, names, rows = LosClassifier.load(model), names or ("square", "walk"), []
    with progress("Comparing", len(names)) as advance:
        for name in names:
            if not Path(name).is_dir():
                runs: Iterable[Run] = (_rendered(name, seed + step, seconds, settings) for step in range(seeds))
            elif settings or seconds or seed or seeds > 1:
                raise ChirpfixError(
                    f"{name} is a folder, so its sound is fixed. Leave out --seed(s), --seconds and --set."
                )
            else:
                runs = [_read(Path(name))]
            rows += [{"scene": name, **row} for row in _scores(runs, classifier)]
            advance(1)
    print_rows(rows, COLUMNS)


def _scores(runs: Iterable[Run], classifier: LosClassifier) -> Iterator[dict[str, object]]:
    pooled: dict[str, list[Fix]] = defaultdict(list)
    pooled_truth: list[TrueFix] = []
    for number, (site, sound, truth) in enumerate(runs):
        receptions = [one for anchor, samples in sound.items() for one in receive(site, anchor, samples, classifier)]
        found = {
            "chirpfix": locate(site, sound),
            "paper": paper_fixes(site, receptions),
            "paper-extended": paper_fixes(site, receptions, extended=True),
        }
        shift_s = number * SEEDS_APART_S
        pooled_truth += [replace(ping, t=ping.t + shift_s) for ping in truth]
        for method, fixes in found.items():
            pooled[method] += [msgspec.structs.replace(fix, t=fix.t + shift_s) for fix in fixes]
    for method, fixes in pooled.items():
        yield {"method": method, **asdict(score(fixes, pooled_truth))}


def _rendered(name: str, seed: int, seconds: float | None, settings: tuple[str, ...]) -> Run:
    scene = named_scene(name, seed, seconds, settings)
    check_site(scene.site)
    check_audio_size(scene)
    truth = true_fixes(scene, clock=next(iter(scene.site.anchors)))
    if not truth:
        raise ChirpfixError(f"no tag pings in these {scene.seconds:g} s of {name}. Give more --seconds, or a tag.")
    return scene.site, render(scene), truth


def _read(folder: Path) -> Run:
    site, sound = load_site(folder / SITE_FILE, solving=True), {}
    check_site(site)
    truth = read_truth(folder)
    for anchor in site.anchors:
        recording = Recording.open(folder / f"{anchor}.wav")
        if recording.rate != SAMPLE_RATE or not recording.frames:
            raise ChirpfixError(f'{recording.path}: this is not 48 kHz sound. Run "chirpfix simulate" again.')
        sound[anchor] = np.concatenate(list(recording.blocks(10)))
    return site, sound, truth

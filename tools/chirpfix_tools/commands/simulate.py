"""`chirpfix simulate`."""

from pathlib import Path

import click
import msgspec

from chirpfix.errors import ChirpfixError
from chirpfix.sound.ping import SAMPLE_RATE
from chirpfix_tools.output import print_rows, progress, say
from chirpfix_tools.recordings import write_sound
from chirpfix_tools.simulator import Scene, arrivals, true_fixes
from chirpfix_tools.simulator.folder import SITE_FILE, TRUTH_FILE, write_site, write_truth
from chirpfix_tools.simulator.recording import recording
from chirpfix_tools.simulator.settings import SCENE_LIST, check_audio_size, named_scene, seconds_option, set_option

COLUMNS = ("now_s", "anchor", "source", "t", "los", "p_los", "snr_db", "radial_mps")


@click.command(epilog=SCENE_LIST)
@click.argument("name", metavar="SCENE")
@click.option("-o", "--output", "folder", type=Path, metavar="FOLDER", help="Where to write the files.")
@click.option("--arrivals", "arrivals_only", is_flag=True, help="Print arrivals, and make no sound.")
@click.option("--seed", default=0, show_default=True)
@seconds_option
@set_option
@click.option("--force", is_flag=True, help="Replace files that are already in FOLDER.")
def command(
    name: str,
    folder: Path | None,
    arrivals_only: bool,
    seed: int,
    seconds: float | None,
    settings: tuple[str, ...],
    force: bool,
) -> None:
    """Write a simulated site to FOLDER: site.toml, a recording per anchor, and truth.csv."""
    scene = named_scene(name, seed, seconds, settings)
    if arrivals_only:
        if folder:
            _write_site_and_truth(scene, folder, [], force)
        print_rows(({"now_s": now_s, **msgspec.structs.asdict(one)} for one, now_s in arrivals(scene)), COLUMNS)
        return
    if folder is None:
        raise ChirpfixError("say what to make: -o FOLDER for recordings, or --arrivals.")
    check_audio_size(scene)
    _write_site_and_truth(scene, folder, list(scene.site.anchors), force)
    with progress("Simulating", len(scene.site.anchors)) as advance:
        for anchor in scene.site.anchors:
            write_sound(folder / f"{anchor}.wav", recording(scene, anchor), SAMPLE_RATE)
            advance(1)
    say(f"Wrote {folder}. Next: chirpfix {'locate' if scene.site.tags else 'survey'} {folder / SITE_FILE} {folder}")


def _write_site_and_truth(scene: Scene, folder: Path, recorded: list[str], force: bool) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ChirpfixError(f"{folder}: cannot make this folder ({error.strerror}). Give another.") from error
    for file in [SITE_FILE, TRUTH_FILE, *(f"{anchor}.wav" for anchor in recorded)]:
        if (folder / file).exists() and not force:
            raise ChirpfixError(f"{folder / file} already exists. Give another folder, or --force to replace it.")
    write_site(folder, scene.site)
    write_truth(folder, true_fixes(scene, clock=next(iter(recorded), None)))

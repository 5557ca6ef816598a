"""A named scene from the words of a command line."""

import tomllib
from collections.abc import Callable, Iterable
from typing import Any, get_type_hints

import click
import msgspec

from chirpfix.errors import ChirpfixError
from chirpfix.site import Signal
from chirpfix.site.checks import mistakes, nearest
from chirpfix_tools.simulator.scene import Scene
from chirpfix_tools.simulator.scenes import SCENES
from chirpfix_tools.simulator.staging import Options

MOST_AUDIO_S = 2400  # of all microphones together: 460 MB in memory, 350 MB on disk
SCENE_LIST = "\b\nScenes:\n" + "\n".join(
    f"  {name:10} {(scene.__doc__ or '').replace('`', '')}" for name, scene in SCENES.items()
)

set_option: Callable[..., Any] = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Vary the scene, such as tags=4 or speed_mps=0."
)
seconds_option: Callable[..., Any] = click.option("--seconds", type=float, help="[default: the scene's own, mostly 20]")


def named_scene(name: str, seed: int, seconds: float | None, settings: Iterable[str]) -> Scene:
    if name not in SCENES:
        raise ChirpfixError(f'there is no scene "{name}". {nearest(name, SCENES)}')
    words = [f"seed={seed}", *([] if seconds is None else [f"seconds={seconds}"]), *settings]
    scene = SCENES[name](**dict(map(_setting, words)))
    for key, problem in mistakes(scene.site):
        raise ChirpfixError(f"these settings give a faulty site: {key}: {problem}")
    return scene


def check_audio_size(scene: Scene) -> None:
    channels = sum(microphone.channels for microphone in scene.microphones.values())
    if channels * scene.seconds > MOST_AUDIO_S:
        raise ChirpfixError(
            f"{scene.seconds:g} s on {channels} microphones is too much sound. "
            f'Give --seconds {MOST_AUDIO_S // channels} or less, or use "chirpfix simulate --arrivals".'
        )


def _setting(word: str) -> tuple[str, Any]:
    key, _, text = (part.strip() for part in word.partition("="))
    kinds = get_type_hints(Options, include_extras=True)
    if key not in kinds:
        raise ChirpfixError(f'a scene has no setting "{key}". {nearest(key, kinds)}')
    try:
        value = msgspec.convert(tomllib.loads(f"value = {text.lower()}")["value"], kinds[key])
        if key == "band_hz":
            Signal(band_hz=value)
    except ValueError as error:
        problem = "write a number, true, false or a [list]" if isinstance(error, tomllib.TOMLDecodeError) else error
        raise ChirpfixError(f"{word}: {problem}. See the settings in docs/simulator.md.") from error
    return key, value

"""chirpfix ble: position from Bluetooth signal strengths."""

from pathlib import Path

import click
import numpy as np

from chirpfix.ble.radio_map import FEWEST_PLACES, RadioMap
from chirpfix.ble.survey import RadioSurvey
from chirpfix.errors import ChirpfixError
from chirpfix_tools.ble.readings import read_readings
from chirpfix_tools.output import print_rows, say

FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def command() -> None:
    """Locate from Bluetooth signal strengths, to about 2 m."""


@command.command()
@click.argument("survey", type=FILE)
@click.option("-o", "--output", type=FILE, required=True, help="The model to write.")
def train(survey: Path, output: Path) -> None:
    """Make a radio map from a table of t, station, rssi, x and y."""
    if output.resolve() == survey.resolve():
        raise ChirpfixError(f"{output}: that is the survey itself. Give the model another name.")
    heard = read_readings(survey, with_positions=True).survey()
    radio_map = RadioMap.fit(heard.spots)
    heard.save(output)
    if rare := sorted({spot.station for spot in heard.spots} - radio_map.stations.keys()):
        say(f"Left out, since they heard the tag at under {FEWEST_PLACES} places: {', '.join(rare[:12])}.")
    size = f"{np.ptp(radio_map.xs):.1f} x {np.ptp(radio_map.ys):.1f} m"
    say(f"Wrote {output}: {len(radio_map.stations)} stations over {size}.")


@command.command()
@click.argument("model", type=FILE)
@click.argument("walk", type=FILE)
def locate(model: Path, walk: Path) -> None:
    """Follow one tag through a table of t, station and rssi: a position each second."""
    radio_map = RadioMap.fit(RadioSurvey.load(model).spots)
    readings = read_readings(walk, with_positions=False)
    strangers = readings.stations[~np.isin(readings.stations, list(radio_map.stations))]
    names = ", ".join(np.unique(strangers)[:12])
    if len(strangers) == len(readings.stations):
        known = ", ".join(list(radio_map.stations)[:12])
        raise ChirpfixError(f"{walk}: none of its stations ({names}) is on the map. Name them as there: {known}.")
    if len(strangers):
        say(f"{walk}: dropped {len(strangers)} readings from stations that are not on the map: {names}.")
    print_rows(
        {
            "t": round(fix.t_s, 3),
            "x": round(fix.x, 2),
            "y": round(fix.y, 2),
            "r95_m": round(fix.r95_m, 1),
            "stations": fix.stations,
        }
        for fix in readings.track(radio_map)
    )


@command.command()
@click.argument("survey", type=FILE)
@click.argument("test", type=FILE, required=False)
def evaluate(survey: Path, test: Path | None) -> None:
    """Compare the paper's intervals, weighted k-NN and the radio map.

    They learn from SURVEY and are scored on TEST, another day's survey or a walk with x and y. With no TEST, the
    survey's places take turns at being left out.
    """
    from chirpfix_tools.ble.evaluation import compare

    print_rows(compare(read_readings(survey, True), read_readings(test, True) if test else None))
    say("Positions are scored on your readings. LOS is scored on simulated shadowing, since a survey has no labels.")

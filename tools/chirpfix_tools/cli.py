"""The `chirpfix` command. Each subcommand is imported only when it runs."""

import importlib
from typing import Any

import click

from chirpfix.errors import ChirpfixError

COMMANDS = {
    "Start here": {
        "demo": "Run a simulated site through the real services.",
        "init": "Write a commented site file.",
    },
    "Recordings and tables": {
        "ping": "Write a tag's or speaker's ping to a sound file.",
        "detect": "List the arrivals in one recording.",
        "locate": "Find fixes in the anchors' recordings.",
        "survey": "Find the anchors' positions from their own speakers.",
        "solve": "Find positions from a table of arrival times.",
        "simulate": "Make recordings or arrivals of a simulated site.",
    },
    "A running site": {
        "anchor": "Run the anchor service.",
        "hub": "Run the hub service.",
        "status": "List every anchor and its health.",
        "doctor": "Check this anchor's wiring and settings.",
        "record": "Capture the anchors' sound for `locate`.",
        "watch": "Print a site's fixes and zone events as they come.",
        "replay": "Run the hub's history through the solver again.",
        "export": "Write the hub's history as CSV.",
        "nmea": "Write a tag's position to a serial port as NMEA.",
    },
    "Setting up hardware": {
        "plan": "Draw the expected error of a layout.",
        "provision": "Make a site's certificates, credentials and broker settings.",
        "flash": "Prepare a Raspberry Pi OS image or card.",
        "install": "Set up a Pi that is already running.",
        "update": "Upgrade anchors over SSH.",
        "tag": "Put the firmware and a ping on a tag.",
    },
    "Models and measurement": {
        "train": "Train a line-of-sight model.",
        "evaluate": "Compare line-of-sight methods on unseen rooms.",
        "learn": "Train a line-of-sight model for this site from its history.",
        "compare": "Run the dual-receiving paper's solver beside ours.",
        "bench": "Time chirpfix beside its baselines.",
        "uwb": "Classify UWB impulse responses.",
        "ble": "Locate from Bluetooth signal strengths.",
        "magnetic": "Name the room from a magnetometer walk.",
    },
}
PI_MODULES = {"alsaaudio", "RPi", "lgpio", "bleak"}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for group in COMMANDS.values() for name in group]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"chirpfix_tools.commands.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, group in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl(list(group.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ChirpfixError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            extra = "pi" if (error.name or "").partition(".")[0] in PI_MODULES else "tools"
            advice = f'Install chirpfix with its "{extra}" extra: pip install ".[{extra}]" in a clone.'
            raise click.ClickException(f"this needs {error.name}. {advice}") from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="chirpfix")
def main() -> None:
    """Centimetre indoor positioning from sound.

    Results are tables on a terminal and JSON lines in a pipe.
    """

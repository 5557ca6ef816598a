"""Simulated sites: their sound, their arrivals, and the truth to score fixes against. See docs/simulator.md."""

from chirpfix_tools.simulator import scenes
from chirpfix_tools.simulator.arrivals import ArrivalErrors, ArrivalStream, Received, arrivals
from chirpfix_tools.simulator.devices import Clock, Microphone, Source, Transducer
from chirpfix_tools.simulator.motion import Standing, Walk
from chirpfix_tools.simulator.recording import MicrophoneStream, render, render_link
from chirpfix_tools.simulator.rooms import Doorway, Room
from chirpfix_tools.simulator.scene import Block, Emission, Scene, TrueArrival
from chirpfix_tools.simulator.scoring import Score, TrueFix, score, true_fixes

__all__ = [
    "ArrivalErrors", "ArrivalStream", "Block", "Clock", "Doorway", "Emission", "Microphone", "MicrophoneStream",
    "Received", "Room", "Scene", "Score", "Source", "Standing", "Transducer", "TrueArrival", "TrueFix", "Walk",
    "arrivals", "render", "render_link", "scenes", "score", "true_fixes",
]  # fmt: skip

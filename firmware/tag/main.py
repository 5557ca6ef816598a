"""A chirpfix tag or free-standing speaker: plays one stored ping over I2S, at a jittered interval.

MicroPython, for an RP2040, RP2350 or ESP32. `chirpfix tag flash` puts ping.raw and tag.json beside it.
"""

# ruff: noqa: PTH123  (MicroPython has no pathlib)

import binascii
import json
import random
import sys
from array import array

import machine

SETTINGS_VERSION = 1
RATE = 48_000
LOUDEST_DB = -6  # whatever tag.json says: a clipping amplifier spreads the ping down to where everyone hears it
SHORTEST_INTERVAL_S = 0.25  # leaves the 0.15 s ping a gap even at the jitter's short end
JITTER = 0.2  # of the interval, each way, so that two sources do not collide twice in a row
SILENCE = memoryview(bytes(2048))
BUFFER_BYTES = 20_000  # 0.2 s, which outlasts a garbage collection
EXACT_RP2_HZ = 120_000_000  # divides to 48 kHz exactly, and the usual 125 MHz does not
DEFAULT_PINS = {"rp2": (16, 17, 18), "esp32": (4, 5, 21)}  # BCLK, LRC, DIN


def load():
    """The settings, and the ping as 16-bit samples at its level."""
    with open("tag.json") as file:
        settings = json.load(file)
    with open("ping.raw", "rb") as file:
        stored = file.read()
    if settings["version"] != SETTINGS_VERSION or binascii.crc32(stored) != settings["ping_crc32"]:
        raise ValueError('ping.raw and tag.json do not match this firmware. Run "chirpfix tag flash" again.')
    gain = 10 ** (min(settings["level_db"], LOUDEST_DB) / 20)
    ping = array("h", stored)
    for index in range(len(ping)):
        ping[index] = round(ping[index] * gain)
    return settings, ping


def open_amplifier(pins):
    if sys.platform == "rp2":
        machine.freq(EXACT_RP2_HZ)
    sck, ws, sd = (machine.Pin(number) for number in pins or DEFAULT_PINS[sys.platform])
    i2s = machine.I2S
    return i2s(0, sck=sck, ws=ws, sd=sd, mode=i2s.TX, bits=16, format=i2s.MONO, rate=RATE, ibuf=BUFFER_BYTES)


def play_silence(amplifier, frames):
    """Sleeping instead would starve the stream, and a starved stream can break the next ping in two."""
    for left in range(2 * frames, 0, -len(SILENCE)):
        amplifier.write(SILENCE[:left])


def run():
    settings, ping = load()
    interval_frames = max(settings["interval_s"], SHORTEST_INTERVAL_S) * RATE
    amplifier = open_amplifier(settings["pins"])
    try:
        while True:
            play_silence(amplifier, int(interval_frames * random.uniform(1 - JITTER, 1 + JITTER)) - len(ping))
            amplifier.write(ping)
    finally:
        amplifier.deinit()


if __name__ == "__main__":
    run()

"""Checks of the microphone and the speaker. All but `listen` work on arrays."""

import time
from itertools import pairwise

import numpy as np

from chirpfix.anchor.audio import AudioSource, Player
from chirpfix.anchor.health import CLIPPED, band_power, decibels
from chirpfix.errors import ChirpfixError
from chirpfix.sound.detector import Detector
from chirpfix.sound.ping import PING_S, Sweep, ping_waveform
from chirpfix_tools.doctor.finding import Finding

PATIENCE_S = 5.0
MOST_CLIPPED = 1e-4
RESPONSE_PARTS = 4
FAINTEST_PART_DB = 10  # over the noise; a speaker a few centimetres away should give 40 or more
STEEPEST_DB = 20  # beyond this the weak end of the band adds nothing to the timing


def listen(source: AudioSource, seconds: float) -> tuple[np.ndarray, int, int]:
    """Returns the sound, its rate, and how many gaps it has."""
    blocks, deadline_s = [], time.monotonic() + seconds + PATIENCE_S
    while time.monotonic() < deadline_s:
        if block := source.read():
            blocks.append(block)
            if sum(len(each.samples) for each in blocks) >= seconds * block.rate:
                gaps = sum(each.after_gap for each in blocks[1:])
                return np.concatenate([each.samples for each in blocks]), block.rate, gaps
        elif problem := source.problem:
            busy = 'the anchor service has the device. Stop it first: "sudo systemctl stop chirpfix-anchor".'
            raise ChirpfixError(busy if "busy" in problem else problem)
    raise ChirpfixError("it opens but delivers nothing. Check the clock wires on GPIO18 and GPIO19, and the overlay.")


def check_channels(sound: np.ndarray, microphones: int) -> Finding:
    alive = [bool(channel.max() > channel.min()) for channel in sound.T]
    if not alive[0] and any(alive):
        problem = "the sound is on the right channel. Tie the microphone's L/R pin to ground."
    elif not alive[0] and sound[0, 0] != 0:
        problem = "it is stuck at one value. Check the clocks on GPIO18 and GPIO19, and for a short on GPIO20."
    elif not alive[0]:
        problem = "it gives only zeros. Check the data wire on GPIO20, and the microphone's 3.3 V and ground."
    elif microphones == 2 and not (len(alive) == 2 and alive[1]):
        problem = "the second microphone gives no signal. Tie its L/R pin to 3.3 V, and its data to GPIO20."
    elif microphones == 2 and np.array_equal(*sound.T):
        problem = "both channels are the same, so there is one microphone. Remove second_microphone from the site file."
    else:
        return Finding("channels", "ok", f"the level is {decibels(float(sound[:, 0].var())):.0f} dBFS.")
    return Finding("channels", "fail", problem)


def check_clipping(sound: np.ndarray, microphones: int) -> Finding:
    loudness = np.abs(sound[:, :microphones])
    if (share := float(np.mean(loudness >= CLIPPED))) > MOST_CLIPPED:
        advice = "Lower the speaker's level_db or the USB gain. In a quiet room, add 100 kOhm from GPIO20 to ground."
        return Finding("clipping", "fail", f"{100 * share:.2f} % of the samples clip. {advice}")
    return Finding("clipping", "ok", f"the peak is {decibels(float(loudness.max()) ** 2 / 2):.0f} dBFS.")


def check_response(
    quiet: np.ndarray, pinged: np.ndarray, rate: int, code: int, band_hz: tuple[float, float]
) -> Finding:
    """`pinged` is mono and should hold one ping of `code`; `quiet` holds none."""
    detector = Detector(band_hz, [code], rate)
    if not (heard := detector.hear(pinged) + detector.finish()):
        advice = "Check the amplifier's DIN on GPIO21, its 5 V, its SD left open and the speaker; or raise level_db."
        return Finding("response", "fail", f"the anchor does not hear its own speaker. {advice}")
    start = max(0, round(max(heard, key=lambda detection: detection.snr_db).t_s * rate))
    ping, sent = pinged[start : start + round(PING_S * rate)], ping_waveform(code, band_hz, rate)
    sweep = Sweep.in_band(band_hz)
    parts = list(pairwise(np.linspace(sweep.low_hz, sweep.high_hz, RESPONSE_PARTS + 1).tolist()))
    ping_db, sent_db, noise_db = (
        np.array([decibels(band_power(sound, rate, part)) for part in parts]) for sound in (ping, sent, quiet)
    )
    response_db = ping_db - sent_db - max(ping_db - sent_db)
    seen = ", ".join(f"{db:.0f} dB at {sum(part) / 2000:.1f} kHz" for db, part in zip(response_db, parts, strict=True))
    if response_db.min() < -STEEPEST_DB:
        return Finding("response", "fail", f"{seen}. Move band_hz towards the strong end, or change the speaker.")
    if (margin_db := min(ping_db - noise_db)) < FAINTEST_PART_DB:
        return Finding("response", "fail", f"the ping is only {margin_db:.0f} dB over the noise. Raise level_db.")
    return Finding("response", "ok", f"{seen}; at least {margin_db:.0f} dB over the noise.")


def ping_and_listen(source: AudioSource, player: Player, speaker: str, ping: np.ndarray) -> np.ndarray:
    player.play(speaker, ping)
    sound, _, _ = listen(source, 1.0)
    if player.problem:
        raise ChirpfixError(player.problem)
    return sound

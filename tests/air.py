"""Pings through free air, worked out directly, as a second opinion beside the simulator."""

import numpy as np

from chirpfix.sound.ping import ping_waveform

BAND_HZ = (16_500, 20_500)
SOUND_MPS = 343.0
FINE_RATE = 1_920_000


def silence(seconds, rate=48_000, noise=1e-4, seed=0):
    return np.random.default_rng(seed).normal(0, noise, round(seconds * rate)).astype(np.float32)


def add_ping(sound, code, t_s, gain=0.003, radial_mps=0.0, rate=48_000, band_hz=BAND_HZ):
    """Its first sample arrives at `t_s`, from a source that moves away at `radial_mps`."""
    ping = ping_waveform(code, band_hz, FINE_RATE)
    sent_s = (np.arange(len(sound)) / rate - t_s) / (1 + radial_mps / SOUND_MPS)
    sound += gain * np.interp(sent_s * FINE_RATE, np.arange(len(ping)), ping, left=0, right=0)
    return sound

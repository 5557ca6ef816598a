"""Cancels steady tones in the band, such as a power supply's whine or a pest repeller."""

import cmath
from dataclasses import dataclass

import numpy as np

from chirpfix.sound.arrays import power, refine_peaks, spectrum, turn

LOOK_EVERY_HOPS, LOOK_AT_HOPS = 20, 8
NOTICED_SHARE = 0.05  # of the band's power; a weaker tone costs under 0.3 dB
FORGOTTEN_SHARE = 0.02
MOST_TONES = 4
FOLLOWING = 0.4  # per hop; the notch is then a few hertz wide, and a ping loses nothing to it
QUIET_CREEP = 1.05  # per hop


@dataclass
class _Tone:
    cycles: float  # per sample
    amplitude: complex = 0
    hops: int = 0


class ToneCanceller:
    def __init__(self) -> None:
        self._tones: list[_Tone] = []
        self._recent: list[np.ndarray] = []
        self._hops = 0
        self._quiet = np.inf

    def clean(self, hops: np.ndarray) -> None:
        """Changes `hops` in place."""
        for hop in hops:
            if self._tones:
                self._cancel(hop)
            if self._hops % LOOK_EVERY_HOPS < LOOK_AT_HOPS:
                self._recent.append(hop.copy())
            if len(self._recent) == LOOK_AT_HOPS:
                self._look(np.concatenate(self._recent))
                self._recent.clear()
            self._hops += 1

    def _look(self, sound: np.ndarray) -> None:
        self._tones = [tone for tone in self._tones if abs(tone.amplitude) ** 2 > FORGOTTEN_SHARE * self._quiet]
        # With the level taken out, a loud ping counts only for the time that it lasts.
        magnitude = np.abs(spectrum(sound / (np.abs(sound) + np.float32(1e-12))))
        peak = int(magnitude.argmax())
        if magnitude[peak] ** 2 > NOTICED_SHARE and len(self._tones) < MOST_TONES:
            around = magnitude.take([peak - 1, peak, peak + 1], mode="wrap")
            self._tones.append(_Tone((peak - 1 + float(refine_peaks(around, np.array([1]))[0])) / len(sound)))

    def _cancel(self, hop: np.ndarray) -> None:
        waves = turn(np.outer([tone.cycles for tone in self._tones], np.arange(len(hop))))
        hop -= np.array([tone.amplitude for tone in self._tones], np.complex64) @ waves
        errors = waves.conj() @ hop / len(hop)
        rest = float(power(hop - errors @ waves).mean()) + 1e-24
        self._quiet = min(rest, self._quiet * QUIET_CREEP)
        for tone, error in zip(self._tones, errors.tolist(), strict=True):
            # A hop with a ping in it says less about the tone, unless the tone is what it is full of.
            gain = min(1.0, (2 * self._quiet + 10 * abs(error) ** 2) / rest) * max(FOLLOWING, 1 / (1 + tone.hops))
            if tone.hops:
                slip = cmath.phase((tone.amplitude + error) * tone.amplitude.conjugate()) / (2 * np.pi)
                tone.cycles += gain**2 / 2 * slip / len(hop)
            tone.amplitude = (tone.amplitude + gain * error) * cmath.exp(2j * np.pi * tone.cycles * len(hop))
            tone.hops += 1

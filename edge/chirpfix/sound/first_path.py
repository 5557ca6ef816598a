"""Picks and times the first path among a ping's layers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.arrays import lone_signal, lone_spectrum, median, power, refine_peaks
from chirpfix.sound.band import PATH_OVER_NOISE, first_peak
from chirpfix.sound.channel import Channel, Detection
from chirpfix.sound.layer import Layer
from chirpfix.sound.ping import PING_S
from chirpfix.sound.residual import Residual
from chirpfix.sound.templates import Templates

PATH_OVER_DOUBT = 5  # another ping's chirps, which lack this signature, reach 4
LEADING_SHARE, LEADING_S = 0.1, 0.0015
READ_DAMPING = 1.5  # nearly the matched filter
DOUBT_MEDIAN = 0.84  # of a variance with four degrees of freedom, over its mean


@dataclass(frozen=True)
class _View:
    """One layer's response, with whatever the residual adds to it."""

    layer: Layer
    misfit: np.ndarray
    unfitted: np.ndarray  # the misfit's spectrum, weighted for reading
    response: np.ndarray
    noise: float
    doubt: np.ndarray


class FirstPath:
    def __init__(self, templates: Templates, residual: Residual):
        self._templates, self._residual = templates, residual
        self._band = templates.band

    def measure(self, layers: Sequence[Layer], origin_s: float) -> Detection | None:
        """None if no path stands out. `origin_s` is the time of the residual's index 0."""
        templates = self._templates
        fitted = lone_signal(np.array([layer.response for layer in layers]) * self._band.taper)[:, : templates.taps]
        fitted_power = power(fitted)
        strongest = float(fitted_power.max())
        # A layer whose every path is well behind another's is an echo, and cannot hold the first path.
        peaks = fitted_power.max(axis=1, keepdims=True)
        onsets = (fitted_power >= LEADING_SHARE * peaks).argmax(axis=1) + [layer.start for layer in layers]
        leading = onsets <= onsets[peaks[:, 0] >= LEADING_SHARE * strongest].min() + LEADING_S * templates.rate
        leading[peaks.argmax()] = True
        views = [self._view(layer, taps) for layer, taps, leads in zip(layers, fitted, leading, strict=True) if leads]
        firsts = []
        for view in views:
            noise = np.maximum(view.noise, view.doubt * (PATH_OVER_DOUBT / PATH_OVER_NOISE))
            if (peak := first_peak(view.response, noise, strongest, self._band.cell)) is not None:
                firsts.append((view, peak))
        if not firsts:
            return None
        # One path can show in two layers. It belongs to the one in which it is stronger.
        earliest = min(view.layer.start + peak for view, peak in firsts)
        together = [(view, peak) for view, peak in firsts if view.layer.start + peak <= earliest + 1]
        view, peak = max(together, key=lambda first: first[0].response[first[1]])
        layer = view.layer
        tap = float(refine_peaks(np.sqrt(view.response), np.array([peak]))[0])

        response = layer.response + view.unfitted * layer.spectrum.conj()
        response *= self._band.advance(tap)
        shift, sigma_s = self._band.leading_edge(response, view.noise)

        path = lone_signal(layer.spectrum * self._band.advance(peak - tap))[: templates.length]
        gain = response @ self._band.mean_inside
        correction = templates.fine_correction(path * gain, view.misfit[peak:][: len(path)])
        stretch = layer.motion.stretch + correction.stretch
        middle_s = origin_s + (layer.start + tap + shift + templates.middle) / templates.rate
        return Detection(
            code=layer.code,
            t_s=middle_s - (1 + stretch) * PING_S / 2,
            decided_s=self._residual.end / templates.rate,
            sigma_s=sigma_s,
            radial_mps=stretch * NOMINAL_SOUND_MPS,
            snr_db=float(10 * np.log10(view.response[peak] / view.noise)),
            channel=self._channel(response, view, zip(layers, fitted_power, strict=True), layer.start + tap),
        )

    def _view(self, layer: Layer, fitted: np.ndarray) -> _View:
        misfit = self._residual.heard(layer.start, self._templates.size)
        unfitted = lone_spectrum(misfit) * layer.weights(READ_DAMPING)
        change, doubt = layer.correlate(unfitted * self._band.taper)
        noise = float(median(doubt)) / DOUBT_MEDIAN + 1e-24
        return _View(layer, misfit, unfitted, power(fitted + change), noise, doubt)

    def _channel(
        self, centred: np.ndarray, first: _View, fitted: Iterable[tuple[Layer, np.ndarray]], at: float
    ) -> Channel:
        """Every layer's paths on one axis. `centred` is the first layer's spectrum, with its first path at 0."""
        steps, response = self._band.channel_steps, self._band.power_around(centred)
        for layer, taps in fitted:
            if layer is not first.layer:
                response += taps.take(steps + round(at - layer.start), mode="clip")
        return self._band.channel(response, first.noise)

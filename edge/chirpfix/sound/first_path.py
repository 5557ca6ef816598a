"""Picks and times the first path among a ping's layers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.sound.arrays import median, peaks_above, power, refine_peaks, spectrum, turn
from chirpfix.sound.channel import AFTER_S, BEFORE_S, Channel, Detection
from chirpfix.sound.layer import Layer
from chirpfix.sound.leading_edge import SAMPLED_CELLS, leading_edge
from chirpfix.sound.ping import PING_S
from chirpfix.sound.residual import Residual
from chirpfix.sound.templates import Templates

PATH_OVER_NOISE = 14  # in power; noise ahead of the first path reaches this once in several thousand pings
PATH_OVER_DOUBT = 6  # another ping's chirps, which lack this signature, reach 4
FAINTEST_SHARE = 0.008  # of the strongest path's power; well above the taper's side lobes
LOBES = ((2.5, 0.12), (4.5, 0.025))  # a real loudspeaker's ripple puts this share this many cells ahead of a path
TAPER = 4.0  # Kaiser's beta
READ_DAMPING = 1.5  # nearly the matched filter
DOUBT_MEDIAN = 0.84  # of a variance with four degrees of freedom, over its mean


def first_peak(response: np.ndarray, noise: np.ndarray | float, strongest: float, cell: float) -> int | None:
    """The earliest peak of a power response that is neither noise nor a side lobe. `cell` is in samples."""
    for peak in peaks_above(response, np.maximum(PATH_OVER_NOISE * noise, FAINTEST_SHARE * strongest)).tolist():
        if all(response[peak] > share * response[peak : peak + round(cells * cell) + 1].max() for cells, share in LOBES):
            return peak
    return None


def band_taper(across_band: np.ndarray) -> np.ndarray:
    """Per bin, with a mean of 1 inside the band, where `across_band` runs from -1 to 1."""
    inside = np.abs(across_band) <= 1
    taper = np.i0(TAPER * np.sqrt(np.clip(1 - across_band**2, 0, 1))) * inside
    return (taper / taper[inside].mean()).astype(np.float32)


@dataclass(frozen=True)
class _View:
    """One layer's response, with whatever the residual adds to it."""

    layer: Layer
    misfit: np.ndarray
    fitted: np.ndarray  # power of the layer's own taps
    response: np.ndarray
    noise: float
    doubt: np.ndarray


class FirstPath:
    def __init__(self, templates: Templates, residual: Residual):
        self._templates, self._residual = templates, residual
        self._band_share = float(templates.in_band.mean())
        self._taper = band_taper(templates.across_band) / np.float32(self._band_share)
        self._taper_noise = float(np.mean(self._taper**2)) * self._band_share
        self._band = templates.in_band.nonzero()[0]
        across_band = templates.across_band[self._band]
        self._to_cells = turn(SAMPLED_CELLS[:, None] * across_band / 2) / len(self._band)

    def measure(self, layers: Sequence[Layer], origin_s: float) -> Detection | None:
        """None if no path stands out. `origin_s` is the time of the residual's index 0."""
        templates = self._templates
        views = [self._view(layer) for layer in layers]
        strongest = max(float(view.response.max()) for view in views)
        cell = templates.rate / templates.sweep.width_hz
        firsts = []
        for view in views:
            noise = np.maximum(view.noise, view.doubt * (PATH_OVER_DOUBT / PATH_OVER_NOISE))
            if (peak := first_peak(view.response, noise, strongest, cell)) is not None:
                firsts.append((view, peak))
        if not firsts:
            return None
        # One path can show in two layers. It belongs to the one in which it is stronger.
        earliest = min(view.layer.start + peak for view, peak in firsts)
        together = [(view, peak) for view, peak in firsts if view.layer.start + peak <= earliest + 1]
        view, peak = max(together, key=lambda first: first[0].response[first[1]])
        layer = view.layer
        tap = float(refine_peaks(np.sqrt(view.response), np.array([peak]))[0])

        response = layer.response + spectrum(view.misfit) * layer.spectrum.conj() * layer.weights(READ_DAMPING)
        response *= turn(templates.hz * (tap / templates.rate))
        samples = self._to_cells @ response[self._band]
        shift, sigma = leading_edge(samples, view.noise / self._taper_noise)

        path = np.fft.ifft(layer.spectrum * turn(templates.hz * ((peak - tap) / templates.rate)))[: templates.length]
        correction = templates.fine_correction(path * samples[len(samples) // 2], view.misfit[peak:][: len(path)])
        stretch = layer.motion.stretch + correction.stretch
        middle_s = origin_s + (layer.start + tap + shift * cell + templates.middle) / templates.rate
        return Detection(
            code=layer.code,
            t_s=middle_s - (1 + stretch) * PING_S / 2,
            decided_s=self._residual.end / templates.rate,
            sigma_s=sigma / templates.sweep.width_hz,
            radial_mps=stretch * NOMINAL_SOUND_MPS,
            snr_db=float(10 * np.log10(view.response[peak] / view.noise)),
            channel=self._channel(response, view, views, layer.start + tap),
        )

    def _view(self, layer: Layer) -> _View:
        misfit = self._residual.heard(layer.start, self._templates.size)
        change, doubt = layer.correlate(misfit, layer.weights(READ_DAMPING) * self._taper)
        fitted = np.fft.ifft(layer.response * self._taper)[: len(change)]
        noise = float(median(doubt)) / DOUBT_MEDIAN + 1e-24
        return _View(layer, misfit, power(fitted), power(fitted + change), noise, doubt)

    def _channel(self, centred: np.ndarray, first: _View, views: Sequence[_View], at: float) -> Channel:
        """Every layer's paths on one axis. `centred` is the first layer's spectrum, with its first path at 0."""
        rate = self._templates.rate
        steps = np.arange(-round(BEFORE_S * rate), round(AFTER_S * rate))
        response = power(np.fft.ifft(centred * self._taper)[steps])
        for view in views:
            if view is not first:
                response += view.fitted.take(steps + round(at - view.layer.start), mode="clip")
        width_hz = self._templates.sweep.width_hz
        return Channel(np.sqrt(response), 1 / rate, -int(steps[0]), float(np.sqrt(first.noise)), width_hz)

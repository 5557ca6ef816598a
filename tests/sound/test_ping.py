import hashlib

import numpy as np
import pytest
from scipy import signal

from chirpfix.sound.baseband import MARGIN_S, Baseband
from chirpfix.sound.matched import MatchedFilter
from chirpfix.sound.ping import SAMPLE_RATE, Sweep, baseband_chirps, baseband_signatures, ping_waveform

BANDS = [(16_500, 20_500), (17_500, 20_500), (16_000, 21_000), (1000, 3000), (21_000, 23_000), (1000, 23_000)]


@pytest.mark.parametrize("band_hz", BANDS)
@pytest.mark.parametrize("code", [1, 250, 511])
def test_a_ping_is_short_and_does_not_click(band_hz, code):
    ping = ping_waveform(code, band_hz)
    energy = np.abs(np.fft.rfft(ping, SAMPLE_RATE)) ** 2
    outside_hz = np.abs(np.arange(len(energy)) - np.mean(band_hz)) - np.ptp(band_hz) / 2
    assert len(ping) <= 0.2 * SAMPLE_RATE
    assert np.abs(ping).max() < 1
    assert energy[outside_hz > 1500].sum() < 1e-5 * energy.sum()
    assert energy[outside_hz > 300].sum() < 1e-2 * energy.sum()


def test_no_two_signatures_are_alike():
    signatures = baseband_signatures(range(1, 512), Sweep.in_band(BANDS[0]), 8000)
    signatures /= np.linalg.norm(signatures, axis=1, keepdims=True)
    assert (np.abs(signatures @ signatures.conj().T) - np.eye(511)).max() ** 2 < 0.1


def test_the_waveform_that_flashed_tags_hold_stays_the_same():
    signs = np.sign(ping_waveform(7, BANDS[0])[100:-100:37].round(2)).astype(np.int8)
    assert hashlib.sha256(signs.tobytes()).hexdigest()[:16] == "225788fee315af9c"


@pytest.mark.parametrize("every", [1, 2])
def test_the_streaming_matched_filter_equals_a_direct_correlation(every):
    sweep, rng = Sweep.in_band(BANDS[0]), np.random.default_rng(0)
    chirps = baseband_chirps(sweep, 8000)
    sound = rng.standard_normal(2 * 9000).astype(np.float32).view(np.complex64)
    streaming = MatchedFilter(chirps, every)
    pieces = np.hstack([streaming.correlate(piece) for piece in np.split(sound, [every, 320, 5000])])
    for chirp, correlated in zip(chirps, pieces, strict=True):
        direct = signal.correlate(sound, chirp, method="direct")[: len(sound) : every] / np.vdot(chirp, chirp)
        np.testing.assert_allclose(correlated, direct, atol=1e-5)


@pytest.mark.parametrize("rate", [44_100, 48_000, 96_000])
def test_baseband_keeps_a_tone_in_the_band_and_drops_speech(rate):
    t = np.arange(rate) / rate
    sound = 0.01 * np.cos(2 * np.pi * 19_123 * t + 1) + 0.5 * np.cos(2 * np.pi * 437 * t)
    baseband = Baseband(Sweep.in_band(BANDS[0]), rate).convert(sound).ravel()
    expected = 0.01 * np.exp(1j * (2 * np.pi * (19_123 - 18_500) * (np.arange(len(baseband)) / 8000 - MARGIN_S) + 1))
    np.testing.assert_allclose(baseband[400:], expected[400:], atol=3e-5)

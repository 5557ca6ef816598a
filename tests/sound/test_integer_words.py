import math

import numpy as np
import pytest

from chirpfix.los.features import NINE, STEPS_PER_UNIT, feature_row
from chirpfix.sound.baseband import Baseband
from chirpfix.sound.channel import Channel
from chirpfix.sound.integer import to_q15, words
from chirpfix.sound.integer.features import NineFeatures
from chirpfix.sound.integer.filters import MOST_TAPS, BandFilter, MatchedFilter
from chirpfix.sound.integer.fourier import Fourier
from chirpfix.sound.ping import Sweep, ping_waveform

SWEEP = Sweep(16_500, 20_500)
LARGEST = 2**25 - 1


def as_complex(signal):
    return signal @ [1, 1j]


def test_samples_past_full_scale_saturate_and_do_not_wrap():
    assert to_q15(np.array([-3e38, -1, -0.5, 1 / 32768, 1, 3e38], np.float32)).tolist() == [
        -32768, -32768, -16384, 1, 32767, 32767,
    ]  # fmt: skip


def test_an_accumulator_is_rounded_half_up_and_saturated():
    assert words.narrow(np.array([5, 6, -6, -7, 2**50, -(2**50)]), 2, 8).tolist() == [1, 2, -1, -2, 127, -127]


def test_square_roots_are_exact_over_the_whole_range():
    roots = np.unique((2 ** np.random.default_rng(0).uniform(0, 30.5, 3000)).astype(np.int64))
    values = np.concatenate([roots * roots, roots * roots - 1, roots * roots + roots, 1 << np.arange(62)])
    assert words.square_root(values).tolist() == [math.isqrt(value) for value in values.tolist()]


@pytest.mark.parametrize("value", [1, 3, 1000, 65_535, 2**40 + 12_345])
def test_logarithms_are_right_to_their_last_bit(value):
    assert words.log2(value, 16) == pytest.approx(math.log2(value) * 2**16, abs=1.01)


def test_a_quotient_of_the_largest_powers_does_not_overflow():
    assert words.quotient(np.array([3 << 58, -3 << 58]), 1 << 59, 20).tolist() == [3 << 19, -3 << 19]


@pytest.mark.parametrize("size", [512, 640, 768, 1024, 2048])
def test_the_fourier_transform_is_numpys_to_80_db(size):
    signal = np.random.default_rng(size).integers(-(2**24), 2**24, (size, 2))
    for ours, numpys in ((Fourier(size).forward, np.fft.fft), (Fourier(size).inverse, np.fft.ifft)):
        exact = numpys(as_complex(signal), norm="ortho")
        assert np.linalg.norm(as_complex(ours(signal)) - exact) < 1e-4 * np.linalg.norm(exact)


@pytest.mark.parametrize("rate", [44_100, 48_000, 96_000])
def test_the_band_filter_gives_the_float_paths_baseband(rate):
    samples = to_q15(np.pad(ping_waveform(1, (16_500, 20_500), rate), 5000))
    exact = Baseband(SWEEP, rate).convert(samples / 2**15).ravel()
    assert np.abs(as_complex(BandFilter(SWEEP, rate).convert(samples)) / 2**24 - exact).max() < 2e-3


def test_a_full_scale_hum_outside_the_band_is_70_db_down():
    hum = to_q15(np.sin(2 * np.pi * 15_000 * np.arange(9600) / 48_000))
    assert np.abs(as_complex(BandFilter(SWEEP, 48_000).convert(hum))[200:]).max() < 2**24 * 10 ** (-70 / 20)


def test_the_worst_input_to_the_longest_matched_filter_saturates_and_does_not_wrap():
    template = np.exp(1j * np.pi / 4) * np.ones(MOST_TAPS)
    for sign in (1, -1):
        peak = MatchedFilter(template).lags(np.full((MOST_TAPS, 2), sign * LARGEST))
        assert peak.tolist() == [[sign * LARGEST, 0]]
        assert words.power(peak).tolist() == [LARGEST**2]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("echo_share", [0.001, 0.1, 3])
def test_the_nine_features_are_the_float_ones_of_the_same_envelope(seed, echo_share):
    rng, first = np.random.default_rng(seed), 2**22
    envelope = (first * echo_share * rng.rayleigh(0.5, 400) * np.exp(-np.arange(400) / 200)).astype(np.int64)
    envelope[80], noise = first, int(first * echo_share / 20)
    ours = np.array(NineFeatures(8000, 4000).of(envelope[80:], noise)) / 2**16
    floats = feature_row(Channel(envelope.astype(float), 1 / 8000, 80, noise, 4000), 0)[: len(NINE)]
    assert (np.abs(ours - floats) <= 1 / STEPS_PER_UNIT[: len(NINE)] + 1e-3 * np.abs(floats)).all(), ours - floats

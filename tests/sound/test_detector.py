import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from air import BAND_HZ, SOUND_MPS, add_ping, silence
from chirpfix.sound.channel import relative_paths, strongest_echoes
from chirpfix.sound.detector import Detector
from chirpfix_tools.simulator import Microphone, Room, Source, Standing, render_link

SAMPLE_S = 1 / 48_000


def detect(sound, codes=range(1, 9), rate=48_000, band_hz=BAND_HZ):
    detector = Detector(band_hz, codes, rate)
    return sorted(detector.hear(sound) + detector.finish(), key=lambda found: found.t_s)


@pytest.mark.parametrize("radial_mps", [-4, -1.5, 0, 0.3, 4])
def test_a_moving_source_is_timed_to_a_fraction_of_a_sample(radial_mps):
    (found,) = detect(add_ping(silence(0.6), 3, 0.2001234, radial_mps=radial_mps))
    assert found.code == 3
    assert found.t_s == pytest.approx(0.2001234, abs=0.25 * SAMPLE_S)
    assert found.radial_mps == pytest.approx(radial_mps, abs=0.01)


@pytest.mark.parametrize(
    ("band_hz", "rate"),
    [
        (BAND_HZ, 44_100),
        (BAND_HZ, 192_000),
        ((1000, 3000), 22_050),
        ((21_000, 23_000), 48_000),
        ((1000, 23_000), 48_000),
    ],
)
def test_every_band_and_rate_gives_the_same_time(band_hz, rate):
    sound = add_ping(silence(0.6, rate), 5, 0.2, radial_mps=0.7, rate=rate, band_hz=band_hz)
    (found,) = detect(sound, rate=rate, band_hz=band_hz)
    assert (found.code, found.t_s) == (5, pytest.approx(0.2, abs=0.6 * SAMPLE_S))


def test_the_first_path_is_timed_though_an_echo_is_stronger():
    sound = add_ping(add_ping(silence(0.6), 2, 0.2, 0.001, radial_mps=1.0), 2, 0.204, 0.004, radial_mps=-0.6)
    (found,) = detect(sound)
    gains, delays_s = relative_paths(found.channel)
    assert found.t_s == pytest.approx(0.2, abs=0.5 * SAMPLE_S)
    assert found.radial_mps == pytest.approx(1.0, abs=0.02)
    at_the_middle_s = 0.004 - 0.075 * 1.6 / SOUND_MPS
    assert (gains[0], delays_s[gains.argmax()]) == (
        pytest.approx(0.25, abs=0.04),
        pytest.approx(at_the_middle_s, abs=2e-4),
    )
    echo = [pytest.approx(at_the_middle_s, abs=1e-4)], [pytest.approx(12, abs=1.5)]
    assert strongest_echoes(found.channel, 1, 0.012) == echo


def test_a_grazing_echo_moves_the_time_by_less_than_a_centimetre():
    errors_m = []
    for excess_m in np.arange(0.05, 0.2, 0.0047):
        sound = add_ping(add_ping(silence(0.45), 1, 0.1), 1, 0.1 + excess_m / SOUND_MPS, 0.0024)
        errors_m.append((detect(sound)[0].t_s - 0.1) * SOUND_MPS)
    assert np.sqrt(np.mean(np.square(errors_m))) < 0.01


@pytest.mark.parametrize("lead_s", [-0.12, -0.05, 0.002, 0.04, 0.11])
def test_a_tag_is_heard_under_the_anchors_own_speaker(lead_s):
    sound = add_ping(silence(0.9), 1, 0.3, gain=0.3, radial_mps=0.02)
    add_ping(sound, 4, 0.3 + lead_s, gain=0.001, radial_mps=-1.1)
    times_s = {found.code: found.t_s for found in detect(sound)}
    assert times_s == {1: pytest.approx(0.3, abs=SAMPLE_S), 4: pytest.approx(0.3 + lead_s, abs=SAMPLE_S)}


def test_three_overlapping_pings_are_each_named_and_timed():
    sent = {2: (0.20, 0.004, 0.5), 6: (0.23, 0.002, -1.0), 7: (0.31, 0.001, 0.0)}
    sound = silence(0.9)
    for code, ping in sent.items():
        add_ping(sound, code, *ping)
    assert {found.code: found.t_s for found in detect(sound)} == {
        code: pytest.approx(ping[0], abs=SAMPLE_S) for code, ping in sent.items()
    }


def heard_in_rooms(count):
    """Far pings of random codes out of 250: each one's true code, and the codes that were reported."""
    rng = np.random.default_rng(count)
    for seed in range(count):
        code = int(rng.integers(1, 251))
        source = Source(Standing(tuple(rng.uniform((3, 1, 0.8), (7.5, 5.5, 1.8)))), level_db_spl=rng.uniform(52, 70))
        sound, _ = render_link(Room((8, 6, 3), seed=seed), source, Microphone((0.3, 0.3, 2.5)), code=code, seed=seed)
        yield code, sound


def wrong_and_right(count):
    detector, wrong, right = Detector(BAND_HZ, range(1, 251)), 0, 0
    for code, sound in heard_in_rooms(count):
        codes = [found.code for found in detector.hear(np.pad(sound.ravel(), (0, 14_400)))]
        right += code in codes
        wrong += len(codes) - (code in codes)
    return wrong, right


def test_250_codes_are_told_apart_in_a_room():
    wrong, right = wrong_and_right(150)
    assert wrong == 0
    assert right > 120


@pytest.mark.slow
def test_under_one_ping_in_a_thousand_goes_to_the_wrong_source():
    wrong, right = wrong_and_right(6000)
    assert wrong < right / 1000


def test_another_sites_ping_is_not_given_to_a_source():
    sound = silence(8)
    for index in range(25):
        add_ping(sound[index * 14_400 :][:14_400], 300 + index, 0.05)
    assert detect(sound, range(1, 251)) == []


def test_clicks_hiss_sweeps_and_silence_give_no_arrival():
    rng, t = np.random.default_rng(1), np.arange(20 * 48_000) / 48_000
    sound = silence(20) * 10 ** rng.uniform(0, 3, 200).repeat(4800)
    sound[rng.integers(len(t), size=300)] += 0.5
    sound += 0.01 * np.sin(2 * np.pi * 18_500 * t + 200 * np.sin(2 * np.pi * 9 * t)) * (t > 10)
    sound[:48_000] = 0
    assert detect(sound.astype(np.float32), range(1, 251)) == []


def test_a_tone_30_db_over_the_ping_is_cancelled():
    t = np.arange(4 * 48_000) / 48_000
    sound = silence(4) + (0.02 * np.sin(2 * np.pi * (18_123.4 * t + 0.1 * t**2))).astype(np.float32)
    (found,) = detect(add_ping(sound, 2, 3.0, gain=0.001))
    assert found.t_s == pytest.approx(3.0, abs=SAMPLE_S)


@pytest.fixture(scope="module")
def busy_sound():
    sound = silence(2.6)
    for code, t_s in enumerate([0.0, 0.5, 0.56, 1.3, 2.0, 2.44], 1):
        add_ping(sound, code, t_s, radial_mps=code / 4)
    return sound


@settings(max_examples=10)
@given(cuts=st.lists(st.integers(0, 124_800), max_size=60))
def test_the_arrivals_are_the_same_however_the_sound_is_cut(busy_sound, cuts):
    detector = Detector(BAND_HZ, range(1, 9))
    pieces = [found for block in np.split(busy_sound, sorted(cuts)) for found in detector.hear(block)]
    whole = detect(busy_sound)
    assert [found.code for found in whole] == [1, 2, 3, 4, 5, 6]
    assert sorted((found.code, found.decided_s, found.t_s) for found in pieces + detector.finish()) == [
        (found.code, found.decided_s, pytest.approx(found.t_s, abs=1e-8)) for found in whole
    ]


def test_memory_does_not_grow_with_the_sound(busy_sound):
    detector, held = Detector(BAND_HZ, range(1, 9)), []
    tracemalloc.start()
    for _ in range(24):
        detector.hear(busy_sound)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[12:]) < max(held[:12]) + 300_000

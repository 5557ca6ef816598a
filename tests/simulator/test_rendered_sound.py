"""Rendered sound against physics."""

import math
from dataclasses import replace

import numpy as np
import pyroomacoustics
import pytest
from scipy import signal
from scipy.optimize import brentq

from chirpfix.sound.ping import ping_waveform
from chirpfix_tools.simulator import (
    Block,
    Clock,
    Emission,
    Microphone,
    MicrophoneStream,
    Room,
    Source,
    Standing,
    Transducer,
    Walk,
    render,
    render_link,
    scenes,
)  # fmt: skip
from chirpfix_tools.simulator.recording import LINK_LEAD_S, recording
from chirpfix_tools.simulator.rooms import air_loss_per_m

RATE, BAND, SOUND_MPS = 48_000, (16_500, 20_500), 343.8  # at 21 degrees
OPEN_AIR = Room((12, 6, 3), absorption=1, furniture=0)
OFFICE = Room((8, 6, 3))
TAG = Source(Standing((1, 3, 1.5)))


def ear(x, y=3, z=1.5, **changes):
    return Microphone((x, y, z), **{"noise_dbfs": -200, **changes})


def level_db(samples):
    """As if all the energy lay within one ping's length."""
    return 10 * np.log10(np.sum(samples.astype(float) ** 2) / 7200)


def response(samples, code=1):
    ping = ping_waveform(code, BAND)
    return np.abs(signal.hilbert(signal.correlate(samples, ping)))[len(ping) - 1 :] / (ping @ ping) * ping.std()


def at(envelope, t_s):
    return envelope[round(t_s * RATE)]


def likeness(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_70_db_spl_at_one_metre_is_minus_50_dbfs_less_the_air():
    assert level_db(render_link(OPEN_AIR, TAG, ear(2))[0]) == pytest.approx(-50.48, abs=0.1)


def test_level_falls_with_distance_and_half_a_decibel_a_metre_of_air():
    near, far = (level_db(render_link(OPEN_AIR, TAG, ear(x))[0]) for x in (2, 11))
    assert near - far == pytest.approx(20 + 9 * 0.47, abs=0.4)


def test_air_absorption_matches_the_table_of_iso_9613():
    db_per_km = 8686 * air_loss_per_m(np.array([1000, 3981, 7943]), 20, 70)
    assert db_per_km == pytest.approx([4.98, 22.9, 76.6], rel=0.01)


@pytest.mark.parametrize("band", [BAND, (1000, 3000), (2000, 9000), (20_000, 23_000)])
@pytest.mark.parametrize("head_start_s", [0.2, 1.3], ids=["speeding up", "fast"])
def test_a_moving_ping_on_drifting_clocks_is_the_retarded_waveform(band, head_start_s):
    motion = Walk(((1, 3, 1.5), (11, 3, 1.5)), 4, head_start_s=head_start_s)
    microphone = ear(8, 4, clock=Clock(start_s=-0.0123, ppm=100))
    heard, truth = render_link(OPEN_AIR, Source(motion, ppm=-40), microphone, band_hz=band)

    ping = ping_waveform(1, band, RATE * 16)
    left_s = LINK_LEAD_S + np.arange(len(ping)) / (RATE * 16) / (1 - 40e-6)
    sound_mps = 331.3 * math.sqrt(1 + 21 / 273.15)
    arrived_s = (left_s + np.linalg.norm(motion.at(left_s) - (8, 4, 1.5), axis=1) / sound_mps + 0.0123) * 1.0001
    assert likeness(heard, np.interp(np.arange(len(heard)) / RATE, arrived_s, ping, 0, 0)) > 0.98  # air tilts it
    assert truth.t == pytest.approx(arrived_s[0], abs=1e-8)
    assert truth.heard_radial_mps == pytest.approx(((arrived_s[-1] - arrived_s[0]) / 0.15 - 1) * SOUND_MPS, abs=0.005)


def test_an_echo_from_behind_has_the_opposite_doppler_shift():
    hall = Room((12, 200, 200), scattering=0, furniture=0)
    runner = Source(Walk(((1, 100, 100), (11, 100, 100)), 2, bob_m=0, head_start_s=1))
    heard, _ = render_link(hall, runner, ear(6, 100, 100))
    shifts = np.arange(-3, 3.01, 0.25)
    ping = ping_waveform(1, BAND, RATE * 8)
    stretched = [
        np.interp(np.arange(7400) * 8 / (1 + mps / SOUND_MPS), np.arange(len(ping)), ping, 0, 0) for mps in shifts
    ]
    matches = np.array([np.abs(signal.hilbert(signal.correlate(heard, copy, "valid"))) for copy in stretched])
    direct, behind = (round((LINK_LEAD_S + metres / SOUND_MPS) * RATE) for metres in (2.9, 9.1))
    assert shifts[matches[:, direct - 9 : direct + 9].max(1).argmax()] == -2
    assert shifts[matches[:, behind - 9 : behind + 9].max(1).argmax()] == 2


def test_the_floor_echo_comes_from_the_mirror_image():
    room = Room((40, 40, 20), absorption=0.36, scattering=0, furniture=0)
    envelope = response(render_link(room, Source(Standing((20, 20, 2))), ear(23, 20, 2))[0])
    direct, echo = (at(envelope, LINK_LEAD_S + metres / SOUND_MPS) for metres in (3, 5))
    assert 20 * np.log10(echo / direct) == pytest.approx(20 * np.log10(0.8 * 3 / 5) - 2 * 0.47, abs=1.7)


def test_reverberant_energy_matches_a_full_image_source_model():
    source, place = (2.1, 1.7, 1.2), (6.3, 4.4, 2.1)
    box = pyroomacoustics.ShoeBox((8, 6, 3), max_order=30, materials=pyroomacoustics.Material(0.2))
    box.add_source(source).add_microphone(place).image_source_model()
    metres = np.linalg.norm(box.sources[0].images.T - place, axis=1)
    energy = np.sum(box.sources[0].damping[0] ** 2 / metres**2 * 10 ** (-0.047 * metres))
    heard, _ = render_link(replace(OFFICE, furniture=0), Source(Standing(source)), ear(*place))
    assert level_db(heard) == pytest.approx(-50 + 10 * np.log10(energy), abs=1)


def test_furniture_adds_echoes_where_it_stands():
    room = replace(OPEN_AIR, furniture=1, seed=2)
    added = render_link(room, TAG, ear(4))[0] - render_link(OPEN_AIR, TAG, ear(4))[0]
    metres = math.dist((1, 3, 1.5), room.objects[0][0]) + math.dist((4, 3, 1.5), room.objects[0][0])
    assert response(added).argmax() / RATE == pytest.approx(LINK_LEAD_S + metres / SOUND_MPS, abs=3e-5)


def test_a_body_weakens_and_delays_the_direct_sound():
    clear, _ = render_link(OPEN_AIR, TAG, ear(4))
    blocked, truth = render_link(OPEN_AIR, TAG, ear(4), Block(loss_db=20, late_m=0.2))
    assert not truth.los
    assert level_db(clear) - level_db(blocked) == pytest.approx(20, abs=0.2)
    assert (response(blocked).argmax() / RATE - truth.t) * SOUND_MPS == pytest.approx(0.2, abs=0.008)


def test_a_body_also_shadows_an_echo_beside_the_direct_path():
    room, low = Room((40, 40, 20), scattering=0, furniture=0), Source(Standing((20, 20, 0.3)))
    clear, blocked = (render_link(room, low, ear(26, 20, 0.3), block)[0] for block in (None, Block(20, 0)))
    assert response(blocked).max() < 0.15 * response(clear).max()


def test_a_wall_leaves_only_echoes():
    clear, truth = render_link(OFFICE, TAG, ear(4))
    walled, _ = render_link(OFFICE, TAG, ear(4), Block(math.inf, late_m=1))
    assert at(response(walled), truth.t) < 0.1 * at(response(clear), truth.t)
    assert level_db(walled) > level_db(clear) - 8


def test_the_next_room_is_weak_and_late_unless_seen_through_the_doorway():
    def heard(place):
        scene = scenes.two_rooms(seconds=1, blocked=0, noise_dbfs=-200).with_microphone("e1", position=(9, 2.5, 1.5))
        ping = Emission(0.1, "tag-1")
        scene = replace(scene, sources={"tag-1": Source(Standing(place))}, emissions=(ping,))
        assert scene.true_arrival(ping, "s1") is None
        truth = scene.true_arrival(ping, "e1")
        first = at(response(recording(scene, "e1"), scene.site.tags["tag-1"].code), truth.t + truth.late_m / SOUND_MPS)
        return 20 * np.log10(first * truth.range_m), truth

    (seen_db, seen), (hidden_db, hidden) = heard((3, 2.5, 1.5)), heard((5, 0.5, 1.5))
    assert seen.los and not hidden.los
    assert hidden.late_m == pytest.approx(math.hypot(1, 1.55) + math.hypot(3, 0.45) - math.hypot(4, 2))
    assert seen_db - hidden_db == pytest.approx(28, abs=3)  # Maekawa's chart, at a Fresnel number of 44


def test_a_2_cm_piston_is_weak_at_its_side():
    def level(facing):
        return level_db(render_link(OPEN_AIR, replace(TAG, transducer=Transducer(0.02, facing=facing)), ear(3))[0])

    half_power = math.asin(1.616 / (math.pi * 0.02 * 18_400 / 343))
    assert level((1, 0, 0)) - level((math.cos(half_power), math.sin(half_power), 0)) == pytest.approx(3, abs=0.2)
    assert level((1, 0, 0)) - level((0, 0, 1)) > 16


def test_a_microphones_case_shades_its_back():
    front, back = (ear(3, transducer=Transducer(behind_db=10, facing=(x, 0, 0))) for x in (-1, 1))
    levels = [level_db(render_link(OPEN_AIR, TAG, microphone)[0]) for microphone in (front, back)]
    assert levels[0] - levels[1] == pytest.approx(10, abs=0.01)


def test_responses_tilt_and_ripple_the_spectrum_with_phase():
    def ratio(transducer):
        flat, shaped = (
            render_link(OPEN_AIR, replace(TAG, transducer=t), ear(3))[0] for t in (Transducer(), transducer)
        )
        return (np.fft.rfft(shaped, RATE) / np.fft.rfft(flat, RATE))[17_000:20_001:500]

    assert np.diff(20 * np.log10(abs(ratio(Transducer(slope_db_per_khz=-2))))) == pytest.approx(-1, abs=0.02)
    rippled = ratio(Transducer(ripple_db=2))
    assert np.std(20 * np.log10(abs(rippled))) > 0.7 and np.std(np.angle(rippled)) > 0.08


def test_the_second_microphone_hears_later_by_its_offset():
    heard, _ = render_link(OPEN_AIR, TAG, ear(3, second=(0.2, 0, 0)))
    left, right = (response(channel).argmax() for channel in heard.T)
    assert right - left == pytest.approx(0.2 / SOUND_MPS * RATE, abs=1)


def test_noise_and_a_tone_have_their_levels():
    mute = replace(TAG, level_db_spl=-100)
    noise, tone = (render_link(OPEN_AIR, mute, m)[0] for m in (ear(3, noise_dbfs=-75), ear(3, tone_dbfs=-40)))
    assert 20 * np.log10([noise.std(), tone.std()]) == pytest.approx([-75, -40], abs=0.2)
    assert abs(np.fft.rfft(tone, RATE)).argmax() == 18_000


def test_a_microphone_can_clip_or_die():
    assert np.mean(np.abs(render_link(OPEN_AIR, TAG, ear(2, gain_db=60))[0]) == 1) > 0.2
    dying, _ = render_link(OPEN_AIR, TAG, ear(2, dead_from_s=0.1))
    assert dying[4790:4800].all() and not dying[4800:].any()


def test_lost_samples_are_cut_out_and_the_truth_follows():
    whole, before = render_link(OPEN_AIR, TAG, ear(3, noise_dbfs=-75))
    cut, after = render_link(OPEN_AIR, TAG, ear(3, noise_dbfs=-75, clock=Clock(lost=((0.01, 300),))))
    assert np.array_equal(cut, np.delete(whole, slice(480, 780)))
    assert before.t - after.t == pytest.approx(300 / RATE)


def test_every_anchor_of_a_scene_hears_a_speaker_when_the_truth_says():
    scene = scenes.walk(seconds=1, seed=3)
    ping, sound = scene.emissions[0], render(scene)
    peaks = {
        anchor: response(samples)[round(scene.true_arrival(ping, anchor).t * RATE) - 24 :][:48]
        for anchor, samples in sound.items()
    }
    assert all(abs(peak.argmax() - 24) <= 5 for peak in peaks.values())
    assert 20 * np.log10(peaks["a1"].max() / peaks["a3"].max()) > 40  # its own speaker


def test_a_stream_gives_the_same_sound_in_any_blocks_and_another_seed_gives_other_sound():
    def scene(seed):
        made = scenes.walk(seconds=1.5, tags_from_s=0, seed=seed, tone_dbfs=-60, second_microphone=(0.1, 0, 0))
        return made.with_clock("a2", lost=((0.5, 777),))

    whole = recording(scene(1), "a2")
    assert np.array_equal(np.concatenate(list(MicrophoneStream(scene(1), "a2").blocks(333))), whole)
    assert abs(likeness(recording(scene(2), "a2")[:60_000, 0], whole[:60_000, 0])) < 0.5


def test_a_ping_asked_for_while_streaming_sounds_as_if_it_had_been_planned():
    silent = scenes.walk(seconds=2, tags=0).on_request()
    stream = MicrophoneStream(silent, "a2")
    before = stream.read(RATE)
    assert brentq(lambda t: silent.microphones["a2"].clock.reading_s(t) - 1, 0, 2) == pytest.approx(stream.scene_s)
    ping = Emission(stream.scene_s + 0.05, "a1-speaker")
    stream.add(ping)
    live = np.concatenate([before, stream.read(RATE)])[:, 0]
    assert np.array_equal(live, recording(replace(silent, emissions=(ping,)), "a2")[: 2 * RATE])
    assert live[RATE:].std() > 1.5 * before.std()

import numpy as np
import pytest
from scipy.signal import oaconvolve

from chirpfix.anchor.listener import Listener
from chirpfix.los.classifier import LosClassifier
from chirpfix.los.dual import LinkBelief, receive
from chirpfix.messages import Arrival
from chirpfix.site import Anchor, Site, Tag
from chirpfix.sound.ping import ping_waveform


def arrival(p_los=0.9, snr_db=30, t=1.0, microphone=0):
    return Arrival(
        anchor="door", source="badge", epoch="e", t=t, sent_t=t + 0.3, sigma_s=1e-5,
        los=p_los >= 0.5, p_los=p_los, snr_db=snr_db, radial_mps=0, microphone=microphone,
    )  # fmt: skip


def test_of_two_strong_receptions_the_first_to_arrive_is_kept():
    late, early = arrival(snr_db=40, t=1.0004), arrival(snr_db=20, microphone=1)
    assert receive([late, early]).kept is early


def test_a_lone_strong_reception_is_kept_and_the_weak_one_has_no_say():
    weak, strong = arrival(p_los=0.99, snr_db=5), arrival(p_los=0.1, t=1.0004, microphone=1)
    assert receive([weak, strong]) == receive([strong])
    assert receive([weak, strong]).kept is strong


def test_two_weak_receptions_are_invalid_and_say_nothing():
    reception = receive([arrival(snr_db=5), arrival(snr_db=6, microphone=1)])
    assert (reception.kept, reception.evidence.interval) == (None, (0, 1))


@pytest.mark.parametrize(("left", "right", "los"), [(0.98, 0.02, True), (0.02, 0.98, True), (0.3, 0.3, False)])
def test_an_anchor_is_nlos_only_if_both_microphones_are_blocked(left, right, los):
    assert (receive([arrival(left), arrival(right, microphone=1)]).evidence.p_los > 0.5) == los


def after(*arrivals):
    link = LinkBelief()
    for one in arrivals:
        link.add(one)
    return link.evidence


def test_recent_pings_settle_a_doubtful_one_and_old_ones_do_not():
    assert after(arrival(0.99, t=1), arrival(0.45, t=1.2)).p_los > 0.6
    assert after(arrival(0.99, t=1), arrival(0.45, t=9)).p_los == pytest.approx(0.45, abs=0.01)


def test_a_plainly_blocked_ping_overrules_a_long_clear_past():
    assert after(*(arrival(0.999, t=n / 2) for n in range(50)), arrival(0.02, t=25)).p_los < 0.1


def test_two_microphones_arrivals_count_as_one_ping():
    pair = arrival(0.98), arrival(0.02, t=1.0005, microphone=1)
    assert after(*pair).interval == pytest.approx(receive(pair).evidence.interval)


def stereo_pings():
    """Three pings, clear on the right. The left has a weak, late first path and then stronger echoes."""
    rng = np.random.default_rng(0)
    right, left = np.zeros((2, 2400))
    right[0] = 1
    left[20], left[[300, 450, 700, 1000]] = 0.15, 0.35
    pings = np.tile(np.pad(ping_waveform(3, Site().signal.band_hz), 8400), 3) / 20
    sound = np.column_stack([oaconvolve(pings, response) for response in (left, right)])
    return (sound + rng.normal(0, 3e-4, sound.shape)).astype(np.float32)


def hear(sound, frames):
    site = Site(anchors={"door": Anchor(second_microphone=(0.2, 0, 0))}, tags={"badge": Tag(code=3)})
    listener = Listener(site, "door", LosClassifier.load(), "e")
    blocks = [sound[start : start + frames] for start in range(0, len(sound), frames)]
    return [one for block in blocks for one in listener.hear(block)] + listener.finish()


def test_an_anchor_believes_in_los_while_each_arrival_keeps_its_own_paths_probability():
    arrivals = hear(stereo_pings(), 48_000)
    assert sorted((one.microphone, one.los) for one in arrivals) == [(0, False)] * 3 + [(1, True)] * 3
    assert all(one.kept and 0.5 < one.belief[0] < one.belief[1] for one in arrivals if one.microphone == 1)
    assert not any(one.kept for one in arrivals if one.microphone == 0)


def test_beliefs_do_not_depend_on_how_the_sound_is_cut():
    whole, cut = ([(one.belief, one.kept) for one in hear(stereo_pings(), frames)] for frames in (10**6, 777))
    assert len(whole) == 6
    assert whole == cut

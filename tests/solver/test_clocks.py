"""The solver in a closed loop: it asks for speaker pings, and the simulator answers with arrivals."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from msgspec.structs import replace as changed

from chirpfix.messages import Fix, NoFix, PingRequest
from chirpfix.solver.area import AreaSolver
from chirpfix_tools.simulator import ArrivalStream, Block, Emission, Standing, scenes, score, true_fixes

TICK_S, PLAY_DELAY_S = 0.02, 0.08


@dataclass
class Run:
    solver: AreaSolver
    fixes: list = field(default_factory=list)
    no_fixes: list = field(default_factory=list)
    pings_s: list = field(default_factory=list)
    locked: list = field(default_factory=list)  # at each half second: the time, and the anchors that were

    def all_locked_at_s(self, after_s=0.0):
        everyone = len(self.solver.status().clocks)
        return next(now_s for now_s, anchors in self.locked if now_s > after_s and len(anchors) == everyone)


def run(scene, tamper=lambda arrival, now_s: [arrival], tick_s=TICK_S):
    result = Run(AreaSolver(scene.site, "main"))
    stream = ArrivalStream(scene.on_request())
    for step in range(round((scene.seconds + 1) / tick_s)):
        now_s, events = step * tick_s, []
        for arrival, at_s in stream.until(now_s):
            for delivered in tamper(arrival, at_s):
                events += result.solver.add(delivered, at_s)
        for event in events + result.solver.advance(now_s):
            if isinstance(event, PingRequest):
                stream.add(Emission(now_s + PLAY_DELAY_S, event.speaker))
                result.pings_s.append(now_s)
            elif isinstance(event, NoFix):
                result.no_fixes.append(event)
            else:
                assert isinstance(event, Fix)
                result.fixes.append(event)
        if step % 25 == 0:
            clocks = result.solver.status().clocks
            result.locked.append((now_s, {name for name, clock in clocks.items() if clock.state == "locked"}))
    return result


def scored(result, scene, after_s=8):
    return score(result.fixes, true_fixes(scene), after_s)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [scenes.walk, scenes.square])
def test_clocks_lock_within_eight_seconds(make, seed):
    assert run(make(seed=seed, seconds=10, ppm=100)).all_locked_at_s() <= 8


def test_rates_and_temperature_are_found_though_speaker_paths_are_blocked():
    scene = scenes.walk(seed=1, seconds=40, ppm=100, speakers_blocked=0.15, position_error_m=0)
    pillar = Block(25, 0.2, "a1-speaker", "a4"), Block(25, 0.2, "a4-speaker", "a1")
    assert {block.source for block in pillar} <= scene.site.speakers.keys()
    scene = replace(scene, site=changed(scene.site, temperature_c=None), temperature_c=33.0, blocks=pillar)
    result = run(scene)
    status = result.solver.status()
    true_ppm = np.array([microphone.clock.ppm for microphone in scene.microphones.values()])
    np.testing.assert_allclose([c.rate_ppm for c in status.clocks.values()], true_ppm - true_ppm.mean(), atol=2)
    assert status.temperature_c == pytest.approx(33, abs=0.7)
    assert scored(result, scene).median_m < 0.025


@pytest.mark.parametrize("samples", [20, 480, 9000, 96_000])
def test_lost_samples_are_made_good_within_five_seconds_with_no_wrong_fix(samples):
    scene = scenes.walk(seed=2, seconds=40, blocked=0.05).with_clock("a3", lost=((20.0, samples),))
    result = run(scene)
    used_s = [fix.t for fix in result.fixes if fix.t > 20 + samples / 48_000 and "a3" in fix.los]
    assert scored(result, scene).wrong == 0
    assert scored(result, scene).answered > 0.95
    assert used_s[0] < 25 + samples / 48_000
    assert scored(result, scene, after_s=28).median_m < 0.03


@pytest.mark.parametrize("silent_from_s", [0, 18])
def test_a_late_or_restarted_anchor_joins_within_five_seconds(silent_from_s):
    def restart(arrival, now_s):
        if arrival.anchor != "a2" or now_s < silent_from_s:
            return [arrival]
        renewed = changed(arrival, epoch="second", t=arrival.t - 19.4321, sent_t=arrival.sent_t - 19.4321)
        return [renewed] if now_s > 20 else []

    scene = scenes.walk(seed=3, seconds=32, blocked=0.05)
    result = run(scene, restart)
    assert next(fix.t for fix in result.fixes if fix.t > 20 and "a2" in fix.los) < 25
    assert scored(result, scene).wrong == 0


def test_speakers_are_nearly_silent_for_an_idle_hour_and_the_first_fix_still_comes_in_three_seconds():
    scene = scenes.walk(seed=4, seconds=3620, tags_from_s=3600, wander_ppm=3, blocked=0.05)
    result = run(scene, tick_s=0.05)
    first_ping_s = min(emission.t_s for emission in scene.emissions if emission.source in scene.site.tags)
    assert sum(10 < at_s < 3600 for at_s in result.pings_s) <= 12
    assert result.fixes[0].t - first_ping_s < 2.5
    assert scored(result, scene).wrong == 0


def test_speakers_ping_about_every_two_seconds_while_a_tag_is_about():
    pings_s = [at_s for at_s in run(scenes.walk(seed=5, seconds=60)).pings_s if at_s > 15]
    assert 1.7 <= np.diff(pings_s).mean() <= 2.4


def test_a_moved_anchor_is_noticed_and_left_out():
    before = scenes.walk(seed=6, seconds=70, blocked=0)
    shift, speaker = np.array([0.35, 0.25, -0.1]), before.sources["a1-speaker"]
    after = before.with_microphone("a1", position=tuple(before.microphones["a1"].position + shift))
    moved_speaker = replace(speaker, motion=Standing(tuple(before.position("a1-speaker", 0) + shift)))
    after = replace(after, sources={**after.sources, "a1-speaker": moved_speaker})

    def move(arrival, now_s):
        if now_s < 20:
            return [arrival]
        ping = Emission(now_s - 0.32, arrival.source)
        longer_s = after.true_arrival(ping, arrival.anchor).t - before.true_arrival(ping, arrival.anchor).t
        return [changed(arrival, t=arrival.t + longer_s)]

    result = run(before, move)
    states = {name: clock.state for name, clock in result.solver.status().clocks.items()}
    assert states == dict.fromkeys(states, "locked") | {"a1": "moved"}
    assert not any("a1" in fix.los for fix in result.fixes if fix.t > 50)
    assert scored(result, before).wrong == 0
    assert scored(result, before, after_s=50).median_m < 0.04


def test_repeated_and_old_messages_give_no_extra_fix():
    backlog = []

    def stutter(arrival, now_s):
        if 15 < now_s < 20:
            backlog.append(arrival)
            return []
        held, backlog[:] = backlog[:], []
        return [*held, arrival, arrival]

    scene = scenes.walk(seed=7, seconds=30)
    result = run(scene, stutter)
    times_s = np.array([fix.t for fix in result.fixes])
    assert np.diff(times_s).min() > 0.2
    assert not ((times_s > 15.2) & (times_s < 18.5)).any()
    assert result.solver.dropped["stale"] > 20
    assert scored(result, scene, after_s=21).answered > 0.9


def test_before_the_clocks_lock_the_reason_is_given():
    result = run(scenes.walk(seed=8, seconds=3, tags_from_s=0), lambda a, _: [a] if a.source == "tag-1" else [])
    assert not result.fixes
    assert {no_fix.reason for no_fix in result.no_fixes} == {"clocks_not_locked"}

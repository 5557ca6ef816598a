"""The hub on simulated arrivals, through real Mosquitto."""

import math
import time
from datetime import datetime
from datetime import time as time_of_day

import msgspec
import pytest

from chirpfix.errors import ChirpfixError
from chirpfix.hub.output import Output
from chirpfix.hub.service import Hub
from chirpfix.hub.site_file import SiteFile
from chirpfix.live_messages import AreaResult, HubStatus, LiveFix, LiveNoFix, Online, SharedSite, Silence
from chirpfix.messages import AreaStatus
from chirpfix.site import parse_site
from chirpfix_tools.demo.simulated_site import site_text
from chirpfix_tools.simulator import ArrivalStream, arrivals, scenes, score, true_fixes
from live import HubRig, chirpfix_process, collect, eventually


@pytest.fixture
def rig(mosquitto, tmp_path):
    return HubRig(mosquitto, scenes.walk(seconds=24, blocked=0), tmp_path)


def follow(rig):
    return collect(rig.client, rig.topics.tag("+", "fix"), LiveFix)


def test_fixes_carry_the_wall_clock_time_of_their_ping(rig):
    fixes, statuses = follow(rig), collect(rig.client, rig.topics.area("main", "status"), AreaStatus)
    rig.run(10)
    result = score(fixes, true_fixes(rig.scene))
    assert result.fixes >= 9 and result.median_m < 0.06
    assert all(fix.unix_time_s - 1_800_000_000 == pytest.approx(fix.t, abs=1e-3) for fix in fixes)
    assert {clock.state for clock in statuses[-1].clocks.values()} == {"locked"}


def test_a_ping_with_no_fix_says_why_on_the_tags_status_topic(mosquitto, tmp_path):
    rig = HubRig(mosquitto, scenes.walk(seconds=4, tags_from_s=0).on_request(), tmp_path)
    fixes, reasons = follow(rig), collect(rig.client, rig.topics.tag("tag-1", "status"), LiveNoFix)
    rig.run(3)
    assert not fixes and {no_fix.reason for no_fix in reasons} == {"clocks_not_locked"}


def test_bad_messages_are_counted_and_cost_no_fix(rig):
    good = next(arrivals(rig.scene)).arrival
    own, encoded = rig.topics.anchor(good.anchor, "arrival"), msgspec.json.encode(good)
    malformed = [b"\xff\xfe", b"[]", b'{"x":' + b"[" * 9000, encoded.replace(b'"version":1', b'"version":2')]
    malformed += [encoded.replace(b'"t":', b'"t":' + number + b',"was":', 1) for number in (b"NaN", b"1e999", b"-5")]
    fixes = follow(rig)
    for payload in [*malformed, b" " * 20_000 + encoded, msgspec.structs.replace(good, source="nobody")]:
        rig.client.publish(own, payload)
    rig.client.publish(rig.topics.anchor("impostor", "arrival"), good)
    rig.run(6)

    def flood():
        for _ in range(40):
            rig.client.publish(rig.topics.anchor("x", "arrival"), msgspec.structs.replace(good, anchor="x"))

    rig.run(4, each_step=flood)
    drops = rig.hub.drops()
    assert [drops[reason] for reason in ("malformed", "oversized", "unknown_source", "misaddressed")] == [7, 1, 1, 1]
    assert drops["flooding"] + drops["unknown_anchor"] == 3200 and drops["flooding"] > 2000
    assert score(fixes, true_fixes(rig.scene)).fixes >= 9


def test_arrivals_that_the_network_held_up_are_not_published_as_fresh(rig):
    rig.run(7)
    rig.run(4, network=False)
    fixes = follow(rig)
    rig.run(5)
    assert rig.hub.drops()["stale"] > 20 and len(fixes) >= 6
    for fix in fixes:
        assert math.dist((fix.x, fix.y, fix.z), rig.scene.position(fix.tag, fix.t)) < 0.3 and fix.age_s < 2


def test_a_hub_that_falls_behind_skips_ahead_and_keeps_its_lock(rig):
    rig.run(7)
    rig.run(3, hub=False)
    fixes = follow(rig)
    rig.run(2)
    assert rig.hub.drops()["overloaded"] > 20 and len(fixes) >= 3 and min(fix.t for fix in fixes) > 9


def test_an_invalid_edit_is_refused_and_the_last_good_site_outlasts_a_restart(rig):
    shared = collect(rig.client, rig.topics.layout, SharedSite)
    statuses, fixes = collect(rig.client, rig.topics.hub("status"), HubStatus), follow(rig)
    rig.path.write_text(rig.path.read_text() + "\n[tags.new]\ncode = 90\n")
    rig.run(2)
    rig.path.write_text(rig.path.read_text() + "hieght = 1.2\n")
    rig.run(8)
    assert ["new" in each.site.tags for each in shared] == [False, True] and fixes
    assert 'Did you mean "height"' in statuses[-1].problem
    restarted = SiteFile(rig.path, "walk")
    assert "new" in restarted.site.tags and "hieght" in restarted.problem


@pytest.mark.parametrize("text", ["", 'name = "walk"', 'name = "other"\n[anchors.a]'])
def test_an_emptied_or_renamed_site_is_not_saved(rig, text):
    before = rig.path.read_text()
    with pytest.raises(ChirpfixError):
        rig.hub.site_file.save(text)
    assert rig.path.read_text() == before


def test_the_shared_site_leaves_out_comments_and_the_hubs_own_settings():
    site = parse_site('broker = "private.lan" # password: s3cret\n[quiet]\nhours = ["1:00-2:00"]\n[anchors.door]')
    assert msgspec.json.encode(SharedSite.of(site)) == b'{"version":1,"site":{"anchors":{"door":{}}}}'


def test_quiet_hours_begin_and_end_by_the_hubs_local_time(mosquitto, tmp_path):
    rig = HubRig(mosquitto, scenes.walk(seconds=1), tmp_path, datetime(2027, 1, 1, 6, 59, 56).timestamp())
    rig.path.write_text(rig.path.read_text() + '\n[quiet]\nhours = ["22:00-7:00"]\n')
    silences = collect(rig.client, rig.topics.mute, Silence)
    rig.run(5)
    assert [silence.quiet_hours for silence in silences] == [False, True, False]


@pytest.mark.parametrize(
    ("span", "quiet_at"),
    [("09:00-17:00", [9, 12]), ("17:00 \N{EN DASH} 9:00", [0, 17, 23]), ("12:00-24:00", [12, 17, 23])],
)
def test_a_span_of_quiet_hours_holds_its_start_and_not_its_end(span, quiet_at):
    quiet = parse_site(f'[quiet]\nhours = ["{span}"]').quiet
    assert [hour for hour in (0, 9, 12, 17, 23) if quiet.includes(time_of_day(hour))] == quiet_at


def test_the_mute_switch_outlasts_a_restart_of_the_hub(rig, mosquitto):
    rig.client.publish(rig.topics.set_mute, b"ON")
    rig.run(0.1)
    assert Hub(SiteFile(rig.path, "walk"), mosquitto.link("walk")).silence.muted


def test_an_output_sees_every_fix_although_another_fails(rig):
    class Broken(Output):
        def on_fix(self, fix):
            raise RuntimeError

    class Logbook(Output):
        def on_fix(self, fix):
            seen.append(fix)

    seen, fixes = [], follow(rig)
    rig.hub.add(Broken())
    rig.hub.add(Logbook())
    rig.run(7)
    assert fixes and seen == fixes and rig.hub.drops()["error_in_Broken"] == len(fixes)


def test_a_result_that_an_areas_network_held_up_is_dropped(rig):
    fixes = follow(rig)
    rig.run(6)
    template = fixes[-1]
    rig.client.publish(rig.topics.area("main", "online"), Online(online=True))
    rig.run(1)
    fixes.clear()
    for sent_s, x in [(5000.0, 1.0), (5000.5, 2.0), (5006.0, 3.0)]:  # on a clock of its own; they come 3 s apart
        fix = msgspec.structs.replace(template, t=sent_s - 0.4, x=x)
        rig.client.publish(rig.topics.area("main", "result"), AreaResult(sent_s=sent_s, fix=fix))
        rig.run(3)
    assert [fix.x for fix in fixes] == [1.0, 3.0]


def test_the_hub_takes_back_an_area_whose_process_went_without_a_last_will(rig):
    fixes = follow(rig)
    rig.client.publish(rig.topics.area("main", "online"), Online(online=True), retain=True)
    rig.run(10)
    assert not fixes
    rig.run(12)
    assert fixes


def test_two_areas_are_solved_in_processes_of_their_own_and_the_hub_takes_one_back(mosquitto, tmp_path):
    scene = scenes.building(areas=2, seconds=200, speed_mps=0, blocked=0, tags=2, rate_hz=2, tags_from_s=0)
    site_file = tmp_path / "site.toml"
    site_file.write_text(site_text(scene.site))
    client = mosquitto.link("building")
    topics, stream = client.topics, ArrivalStream(scene)
    fixes = collect(client, topics.tag("+", "fix"), LiveFix)
    results = collect(client, topics.area("+", "result"), AreaResult)
    statuses = collect(client, topics.area("+", "status"), AreaStatus)
    online = {}
    client.subscribe(topics.area("+", "online"), Online, lambda got: online.update({got.topic: got.message.online}))
    hub = ("hub", site_file, "--broker", mosquitto.url)

    def feed():
        for arrival, _ in stream.until(client.deliver(0.01) - started_s):
            client.publish(topics.anchor(arrival.anchor, "arrival"), arrival)

    with chirpfix_process(*hub, "--area", "room-1") as first, chirpfix_process(*hub, "--area", "room-2"):
        eventually(lambda: len(online) == 2, lambda: client.deliver(0.1))
        mosquitto.enter_context(chirpfix_process(*hub))
        eventually(lambda: statuses, lambda: client.deliver(0.1))
        started_s = time.monotonic()
        eventually(lambda: all(sum(fix.area == area for fix in fixes) >= 3 for area in ("room-1", "room-2")), feed)
        solved_there = {(result.fix.area, result.fix.x) for result in results if result.fix}
        assert {(fix.area, fix.x) for fix in fixes} <= solved_there

        first.kill()
        eventually(lambda: not all(online.values()), feed)  # its last will
        fixes_before = len(fixes)
        eventually(lambda: sum(fix.area == "room-1" for fix in fixes[fixes_before:]) >= 2, feed)
    assert all(math.dist((fix.x, fix.y, fix.z), scene.position(fix.tag, 0)) < 0.3 for fix in fixes)

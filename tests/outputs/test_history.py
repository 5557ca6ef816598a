"""The history, and the commands that read it."""

import csv
import json
import math
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from datetime import datetime
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from chirpfix.events import TagEvent
from chirpfix.history import Entry, HistoryWriter, Run, history_path, read_history
from chirpfix.hub.logbook import Logbook
from chirpfix.live_messages import LiveFix, SharedSite
from chirpfix.site import Site
from chirpfix.site.outputs import History
from chirpfix.site.zones import Zone
from chirpfix_tools.cli import main
from chirpfix_tools.demo.simulated_site import site_text
from live import chirpfix_process, collect, eventually

ON = History(enabled=True)
RUN = Run(layout=SharedSite.of(Site()), features_version=1)
DAY_S = 86_400


def events_at(times_s, tag="badge"):
    return [Entry(RUN, t, t, TagEvent(tag=tag, event="found", unix_time_s=t)) for t in times_s]


def exported(*words):
    result = CliRunner().invoke(main, ["export", *map(str, words)], catch_exceptions=False)
    return list(csv.DictReader(result.stdout.splitlines()))


@pytest.fixture
def walked(rig_with):
    rig = rig_with(history=ON, seconds=13)
    rig.fixes = collect(rig.client, rig.topics.tag("+", "fix"), LiveFix)
    rig.events = collect(rig.client, rig.topics.tag("+", "event"), TagEvent)
    rig.run(14)
    rig.hub.close()
    return rig


def test_no_history_is_kept_unless_asked_for(rig_with, refusal):
    rig = rig_with()
    rig.run(6)
    rig.hub.close()
    assert not history_path(rig.path).exists()
    assert "enabled = true" in refusal("export", rig.path)


def test_the_oldest_entries_go_when_the_file_is_full_and_the_file_shrinks_with_its_limit(tmp_path):
    writer = HistoryWriter(path := tmp_path / "log")
    for start in range(0, 30_000, 5000):
        writer.write(events_at(range(start, start + 5000)), History(most_mb=2), start)
        assert path.stat().st_size <= 2e6
    times_s = [entry.unix_time_s for entry in read_history(path, "event")]
    assert len(times_s) > 10_000 and times_s == list(range(30_000 - len(times_s), 30_000))
    writer.write([], History(most_mb=1), 0)
    assert path.stat().st_size <= 1e6 and path.stat().st_mode & 0o077 == 0


def test_old_entries_leave_no_trace_in_the_file(tmp_path):
    writer = HistoryWriter(path := tmp_path / "log")
    writer.write(events_at([0], "visitor") + events_at([2 * DAY_S]), ON, 2 * DAY_S)
    assert b"visitor" in path.read_bytes()
    writer.write([], ON, 7.5 * DAY_S)
    assert b"visitor" not in path.read_bytes() and len(list(read_history(path, "event"))) == 1


def test_a_deleted_history_begins_again_and_a_reader_does_not_hold_up_the_hub(tmp_path):
    writer = HistoryWriter(path := tmp_path / "log")
    writer.write(events_at([1]), ON, 0)
    path.unlink()
    writer.write(events_at([2, 3]), ON, 0)
    reader = read_history(path, "event")
    assert next(reader).unix_time_s == 2
    writer.write(events_at([4]), ON, 0)
    assert [entry.unix_time_s for entry in reader] == [3]


def test_someone_elses_database_is_left_alone_and_costs_no_fix(rig_with, refusal):
    rig = rig_with(history=ON)
    with closing(sqlite3.connect(path := history_path(rig.path))) as other:
        other.execute("CREATE TABLE log (x)")
    before, fixes = path.read_bytes(), collect(rig.client, rig.topics.tag("+", "fix"), LiveFix)
    rig.run(7)
    rig.hub.close()
    assert fixes and path.read_bytes() == before and rig.hub.drops()["not_in_history"] > 20
    assert "not a chirpfix history" in refusal("replay", rig.path)
    assert "damaged" in refusal("replay", rig.path, "--history", rig.path)


def test_a_replay_gives_the_fixes_and_events_that_the_hub_gave(walked, chirpfix):
    before, rows = history_path(walked.path).read_bytes(), chirpfix("replay", walked.path)
    fixes, events = ([row for row in rows if row["kind"] == kind] for kind in ("fix", "event"))
    assert len(fixes) == len(walked.fixes) > 12
    for again, live in zip(fixes, walked.fixes, strict=True):
        assert (again["x"], again["y"]) == pytest.approx((live.x, live.y), abs=1e-3)
        assert again["unix_time_s"] == pytest.approx(live.unix_time_s, abs=1e-3)
    assert [(row["event"], row["zone"]) for row in events] == [(event.event, event.zone) for event in walked.events]
    assert history_path(walked.path).read_bytes() == before


def test_a_replay_takes_new_zones_but_moved_anchors_only_when_asked(walked, chirpfix):
    site = walked.hub.site
    moved = {name: replace(a, position=(a.position[0] + 1, *a.position[1:])) for name, a in site.anchors.items()}
    zones = {"all": Zone(corners=[(0, 0), (9, 0), (9, 6), (0, 6)])}
    walked.path.write_text(site_text(replace(site, anchors=moved, zones=zones, bounds=((1, 0, 0), (9, 6, 3)))))
    assert [row["zone"] for row in chirpfix("replay", walked.path, "--events")] == [None, "all"]
    assert chirpfix("replay", walked.path)[-1]["x"] == pytest.approx(walked.fixes[-1].x, abs=0.01)
    assert chirpfix("replay", walked.path, "--current-layout")[-1]["x"] == pytest.approx(
        walked.fixes[-1].x + 1, abs=0.01
    )


def test_a_replay_passes_over_a_reboot_and_days_of_silence(walked, chirpfix):
    path = history_path(walked.path)
    entries = list(read_history(path, "arrival"))
    again = replace(entries[0].run)
    later = [Entry(again, entry.unix_time_s + 3 * DAY_S, entry.now_s, entry.message) for entry in entries]
    HistoryWriter(path).write(later, ON, 0)
    rows = chirpfix("replay", walked.path)
    fixes = [row for row in rows if row["kind"] == "fix"]
    assert len(fixes) == 2 * len(walked.fixes)
    assert fixes[-1]["unix_time_s"] == pytest.approx(walked.fixes[-1].unix_time_s + 3 * DAY_S, abs=0.01)
    (lost,) = (row for row in rows if row.get("event") == "lost")
    assert 30 < lost["unix_time_s"] - walked.fixes[-1].unix_time_s < 33


def test_a_replay_moves_the_tag_on_a_map_of_its_own_that_can_change_nothing(walked):
    files = {path: path.read_bytes() for path in walked.path.parent.iterdir()}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    entries = list(read_history(history_path(walked.path), "arrival"))
    runs = [replace(entries[0].run) for _ in range(30)]  # long enough to look at, on a slow machine
    again = [entry._replace(run=run) for run in runs for entry in entries]
    HistoryWriter(long := walked.path.with_name("long")).write(again, ON, 0)
    with chirpfix_process("replay", walked.path, "--history", long, "--map", "--speed", 4, **pipes) as replay:
        origin, _, token = replay.stderr.readline().split()[-1].partition("/#")

        def ask(path, body=None):
            request = Request(origin + path, body, {"Authorization": f"Bearer {token}"})
            with build_opener(ProxyHandler({})).open(request) as response:
                return json.load(response)

        (shown,) = eventually(lambda: [value for kind, _, value, _ in ask("/api/changes")["changes"] if kind == "fix"])
        assert min(math.dist((shown["x"], shown["y"]), (fix.x, fix.y)) for fix in walked.fixes) < 0.01
        ask("/api/phone-link", b'{"name": "tag-1"}')
        replay.send_signal(signal.SIGINT)
        assert replay.wait() == 0
    assert {path: path.read_bytes() for path in walked.path.parent.iterdir() if path != long} == files


def test_export_writes_what_was_published_between_two_times(walked, chirpfix, refusal, tmp_path):
    rows = exported(walked.path)
    assert [(float(row["x"]), row["los"].split("+")) for row in rows] == [(fix.x, fix.los) for fix in walked.fixes]
    assert math.isclose(datetime.fromisoformat(rows[0]["time"]).timestamp(), walked.fixes[0].unix_time_s, abs_tol=0.01)
    assert exported(walked.path, "--since", rows[3]["time"], "--until", rows[6]["time"]) == rows[3:6]
    assert [row["event"] for row in exported(walked.path, "--what", "events")] == [e.event for e in walked.events]
    assert {row["source"] for row in exported(walked.path, "--what", "arrivals", "--tag", "tag-1")} == {"tag-1"}
    chirpfix("export", walked.path, "-o", file := tmp_path / "fixes.csv")
    assert list(csv.DictReader(file.read_text().splitlines())) == rows
    assert "--force" in refusal("export", walked.path, "-o", file)
    assert "history itself" in refusal("export", walked.path, "-o", history_path(walked.path), "--force")
    assert "not a time" in refusal("export", walked.path, "--since", "1/2/27")
    assert "Widen" in refusal("export", walked.path, "--until", "2001-01-01")


def test_text_that_looks_like_a_formula_stays_text_in_a_spreadsheet(tmp_path):
    HistoryWriter(path := tmp_path / "log").write(events_at([1e9], "=1+1"), ON, 0)
    assert exported("--history", path, "--what", "events")[0]["tag"] == "'=1+1"


def test_what_was_logged_under_a_date_years_ahead_expires_by_the_time_that_hubs_have_run(tmp_path):
    path, now_s = tmp_path / "log", 0.0

    def run_hub(days, date_error_s, tag):
        nonlocal now_s
        logbook = Logbook(path, lambda: now_s, lambda: 2e9 + now_s + date_error_s, Counter())
        logbook.on_site(Site(history=ON))
        now_s += days * DAY_S
        logbook.on_event(TagEvent(tag=tag, event="found", unix_time_s=2e9 + now_s + date_error_s))
        logbook.close()
        return [entry.message.tag for entry in read_history(path, "event")]

    run_hub(1, 2000 * DAY_S, "ahead")
    assert run_hub(3, 0, "right") == ["ahead", "right"]
    assert run_hub(3, -2000 * DAY_S, "behind") == ["ahead", "right", "behind"]
    assert run_hub(3, 0, "latest") == ["right", "latest"]

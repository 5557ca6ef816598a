"""What each output does with a fix that is only good to metres."""

import pytest
from msgspec.structs import replace

from chirpfix.events import TagEvent
from chirpfix.history import history_path, read_history
from chirpfix.hub.home_assistant import TagState
from chirpfix.live_messages import LiveFix
from chirpfix.site.outputs import History, HomeAssistant
from chirpfix_tools.updates import describe
from live import collect

ROUGH = LiveFix(
    tag="tag-1", t=0, x=2, y=3, z=1.2, r95_m=2, los=[], nlos=[], area="main", velocity=(0, 0, 0),
    covariance=((0, 0, 0),) * 3, unix_time_s=1_800_000_000, age_s=1.2, source="bluetooth",
)  # fmt: skip


@pytest.mark.parametrize(("count", "zones"), [(4, []), (5, ["west"])])
def test_a_few_bluetooth_fixes_enter_no_zone(rig_with, count, zones):
    rig = rig_with()
    events = collect(rig.client, rig.topics.tag("+", "event"), TagEvent)
    for second in range(count):
        rig.hub.publish_fix(replace(ROUGH, t=second))
    rig.run(0.1)
    assert [event.zone for event in events if event.event == "enter"] == zones


def test_home_assistant_the_history_and_watch_all_name_the_source(rig_with):
    rig = rig_with(home_assistant=HomeAssistant(enabled=True), history=History(enabled=True))
    states = collect(rig.client, rig.topics.home_assistant("tag", "tag-1"), TagState)
    rig.hub.publish_fix(ROUGH)
    rig.run(0.5)
    rig.hub.close()
    assert (states[-1].source, states[-1].x, states[-1].z, states[-1].r95_m) == ("bluetooth", 2, None, 2)
    assert [entry.message for entry in read_history(history_path(rig.path), "fix")] == [ROUGH]
    assert describe(ROUGH).split() == ["2.0", "3.0", "m", "within", "2.0", "m", "bluetooth"]

"""The map does not pass a Bluetooth fix off as an acoustic one."""

from playwright.sync_api import expect

from chirpfix.live_messages import LiveFix
from chirpfix_tools.simulator import scenes
from live import eventually


def test_a_bluetooth_fix_shows_its_source_and_no_speed_or_paths(serve, visit):
    site = serve(scenes.walk(seconds=60, tags_from_s=50))
    page = visit(site.map.server.link)
    fix = LiveFix(
        tag="tag-1", t=0, x=3.14, y=2.72, z=1.2, r95_m=2.5, los=[], nlos=[], area="main", velocity=(0, 0, 0),
        covariance=((0, 0, 0),) * 3, unix_time_s=0, age_s=1.2, source="bluetooth",
    )  # fmt: skip

    def shown(locator):
        eventually(locator.count, lambda: (site.hub.publish_fix(fix), page.wait_for_timeout(100)))
        return locator

    shown(page.get_by_role("region", name="Tags").get_by_text("bluetooth")).click()
    shown(page.get_by_text("placed roughly by Bluetooth"))
    expect(page.get_by_text("3.1, 2.7 m")).to_be_visible()
    expect(page.get_by_text("m/s")).to_have_count(0)
    expect(page.get_by_role("region", name="Paths of the last fix").get_by_text("Unheard")).to_have_count(0)

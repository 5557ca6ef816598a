"""The map with 56 anchors and 200 tags. `pytest -m slow -s` on this file prints the figures in docs/map.md."""

import threading
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from chirpfix.live_messages import LiveFix
from chirpfix_tools.simulator import scenes

TAGS, FIXES_PER_S, MEASURED_S = 200, 2, 10
FRAME_GAPS = """async (seconds) => {
  const times = [await new Promise(requestAnimationFrame)];
  while (times.at(-1) - times[0] < seconds * 1000) times.push(await new Promise(requestAnimationFrame));
  return times.slice(1).map((time, index) => time - times[index]);
}"""


def true_fixes(scene, t):
    for tag in scene.site.tags:
        x, y, z = scene.position(tag, t).tolist()
        area = next(
            name for name, room in zip(scene.site.area_names(), scene.rooms, strict=True) if room.holds((x, y, z))
        )
        blocked, *clear = scene.site.anchors_in(area)
        motion = {"velocity": (0, 0, 0), "covariance": tuple(map(tuple, (0.001 * np.eye(3)).tolist()))}
        place = {"x": x, "y": y, "z": z, "r95_m": 0.3, "area": area}
        yield LiveFix(tag=tag, t=t, los=clear, nlos=[blocked], unix_time_s=t, age_s=0, **place, **motion)


@pytest.mark.slow
@pytest.mark.parametrize("all_paths", [False, True])
def test_every_tag_of_a_crowded_site_is_shown(serve, visit, tmp_path, all_paths):
    """The fixes skip the solver, which would share this machine's cores with the browser."""
    scene = scenes.building(areas=7, tags=TAGS, seconds=60)
    fixes = [fix for step in range(60 * FIXES_PER_S) for fix in true_fixes(scene, step / FIXES_PER_S)]
    site, stopping, costs_s = serve(scene), threading.Event(), []

    def feed():
        started_s = time.monotonic()
        for index, fix in enumerate(fixes):
            if stopping.wait(max(0, started_s + index / TAGS / FIXES_PER_S - time.monotonic())):
                return
            before_s = time.perf_counter()
            site.map.on_fix(fix)
            costs_s.append(time.perf_counter() - before_s)

    page, feeder = visit(site.map.server.link), threading.Thread(target=feed)
    feeder.start()
    try:
        expect(page.get_by_role("region", name="Tags").get_by_text("±30 cm")).to_have_count(TAGS)
        page.get_by_label("All paths").set_checked(all_paths)
        page.wait_for_timeout(3000)
        cpu_s = time.process_time()
        gaps_ms = page.evaluate(FRAME_GAPS, MEASURED_S)
        cpu_share = (time.process_time() - cpu_s) / MEASURED_S
        page.screenshot(path=tmp_path / "crowded.png")
        page.get_by_label("Find").fill("TAG-17")
        expect(page.get_by_role("region", name="Tags").get_by_role("listitem")).to_have_count(11)
    finally:
        stopping.set()
        feeder.join()
    print(
        f"\n{1000 / np.mean(gaps_ms):.0f} frames a second, 95 % within {np.quantile(gaps_ms, 0.95):.0f} ms; "
        f"{1e6 * np.median(costs_s):.0f} µs a fix on the hub's thread; {cpu_share:.0%} of a core with the feeder"
    )

"""The map in Chromium, against the real hub."""

import io
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from chirpfix.events import TagEvent
from chirpfix.live_messages import LiveFix
from chirpfix.site import Area
from chirpfix.site.web import Floor, Web
from chirpfix.site.zones import Zone
from chirpfix_tools.simulator import Block, scenes
from live import collect, eventually, free_port

TAG_BLUE, BLOCKED_RED = (0x1F, 0x5F, 0xDB), (0xC6, 0x2F, 0x26)


def pixel_of(page, point):
    """Where on the page a point of the site is drawn."""
    x, y = page.evaluate("async (at) => (await import('/static/stage.js')).stage.camera.toScreen(at)", list(point[:2]))
    box = page.locator("#stage").bounding_box()
    return box["x"] + x, box["y"] + y


def shows(page, colour, point, within_px=3):
    x, y = pixel_of(page, point)
    clip = {"x": x - within_px, "y": y - within_px, "width": 2 * within_px, "height": 2 * within_px}
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB"), int)
    return np.abs(pixels - colour).max(axis=2).min() < 12


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def row(page, section, name):
    return page.get_by_role("region", name=section).get_by_role("listitem").filter(has_text=name)


def save(page):
    press(page, "Save")
    expect(page.get_by_role("button", name="Add zone")).to_be_visible()


@pytest.fixture
def open_map(visit):
    def opened(site, tab="Live", **options):
        page = visit(site.map.server.link, **options)
        expect(page.get_by_role("region", name="Anchors")).to_be_visible()
        press(page, tab)
        return page

    return opened


def test_the_dot_follows_the_tag(serve, open_map):
    site = serve()
    fixes, page = collect(site.rig.client, site.rig.topics.tag("+", "fix"), LiveFix), open_map(site)
    places = []
    for seconds in (6, 2):
        site.run(seconds)
        places.append((fixes[-1].x, fixes[-1].y))
        eventually(lambda: shows(page, TAG_BLUE, places[-1], within_px=1))
    assert math.dist(*places) > 0.5 and not shows(page, TAG_BLUE, places[0], within_px=1)
    assert "#" not in page.url


def test_a_path_is_drawn_and_listed_as_blocked_while_someone_stands_in_it(serve, open_map):
    scene = scenes.walk(seconds=600, speed_mps=0, blocked=0, tags_from_s=2)
    site = serve(replace(scene, blocks=(Block(12, 0.25, "tag-1", "a1", from_s=30),)))
    middle = (scene.position("tag-1", 0) + scene.microphones["a1"].position) / 2
    page = open_map(site)
    row(page, "Tags", "tag-1").click()
    site.until(lambda: "Clear" in "".join(row(page, "Paths", "a1").all_inner_texts()))
    assert not shows(page, BLOCKED_RED, middle, within_px=8)
    site.run(30 - site.rig.now_s)
    site.until(lambda: "Blocked" in row(page, "Paths", "a1").inner_text() and shows(page, BLOCKED_RED, middle, 8))


def test_a_tag_without_a_fix_says_why(serve, open_map):
    scene = scenes.walk(seconds=600, tags_from_s=2)
    for anchor in ("a3", "a4", "a5", "a6"):
        scene = scene.with_microphone(anchor, dead_from_s=0)
    site = serve(scene)
    page = open_map(site)
    row(page, "Tags", "tag-1").click()
    expect(page.get_by_text("No anchor has heard it")).to_be_visible()
    site.until(page.get_by_text(re.compile("Too few placed anchors heard it.*Heard by a1, a2")).is_visible)


def test_a_zone_drawn_by_clicks_is_saved_and_fires_its_event(serve, open_map):
    scene = scenes.walk(seconds=600, speed_mps=0, blocked=0, tags_from_s=2)
    site = serve(scene)
    events, page = collect(site.rig.client, site.rig.topics.tag("+", "event"), TagEvent), open_map(site, "Set up")
    corners = scene.position("tag-1", 0)[:2] + 0.6 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    press(page, "Add zone")
    for corner in corners:
        page.mouse.click(*pixel_of(page, corner))
    page.get_by_label("Name").fill("desk")
    save(page)
    assert np.allclose(site.saved.zones["desk"].corners, corners, atol=0.03)
    press(page, "Live")
    site.until(page.get_by_text("tag-1 entered desk").is_visible)
    assert ("enter", "desk") in [(event.event, event.zone) for event in events]


def test_a_hostile_name_stays_text(serve, open_map):
    hostile = '<img src=x onerror="window.ran=1"></option><script>window.ran=1</script>'
    everywhere = Zone(corners=[(0, 0), (8, 0), (8, 6), (0, 6)], label=hostile)
    site = serve(zones={"__proto__": everywhere}, floors={"ground": Floor(label=hostile), "first": Floor()})
    page = open_map(site, bypass_csp=True)  # so that only the page's own care is tested
    site.until(page.get_by_text(f"tag-1 entered {hostile}").is_visible)
    assert page.get_by_label("Floor").locator("option").all_inner_texts() == [hostile, "first"]
    press(page, "Set up")
    press(page, "Add tag")
    page.get_by_label("Name").fill("<b>x</b>")
    press(page, "Save")
    expect(page.get_by_text("A name has up to 40 letters")).to_be_visible()
    assert page.evaluate("window.ran") is None and page.locator("main img, main script, main b").count() == 0


def test_without_the_token_the_page_shows_nothing_and_asks_for_it(serve, visit):
    site = serve()
    page = visit(site.origin)
    page.get_by_role("dialog").get_by_role("textbox").fill("not-the-token")
    press(page, "Open the map")
    expect(page.get_by_text("did not accept that token")).to_be_visible()
    assert "tag-1" not in page.content()
    page.get_by_role("dialog").get_by_role("textbox").fill(site.token)
    press(page, "Open the map")
    expect(row(page, "Tags", "tag-1")).to_be_visible()


def test_another_origin_can_neither_read_nor_change_the_site(serve, visit):
    site = serve()
    before, page = site.path.read_text(), visit(site.map.server.link, bypass_csp=True)
    expect(row(page, "Tags", "tag-1")).to_be_visible()
    other = page.context.new_page()  # the same browser, which now holds the token, on another origin
    other.goto(site.origin.replace("127.0.0.1", "localhost") + "/phone")
    attempts = """async (hub) => {
        const body = JSON.stringify({ edit: "remove", kind: "tag", name: "tag-1" });
        const blind = { method: "POST", mode: "no-cors", credentials: "include", body };
        await fetch(`${hub}/api/edit`, blind).catch(() => {});
        return fetch(`${hub}/api/changes`, { credentials: "include" }).then((answer) => answer.text(), () => "blocked");
    }"""
    assert other.evaluate(attempts, site.origin) == "blocked" and site.path.read_text() == before


def test_the_page_reconnects_after_a_restart(serve, open_map):
    site = serve(web=Web(port=free_port()))
    page = open_map(site)
    site.map.close()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    site.open_map()
    site.until(lambda: "±" in row(page, "Tags", "tag-1").inner_text())
    expect(page.locator("#connection")).to_contain_text("Live")


def test_an_uploaded_plan_is_scaled_and_placed_by_two_clicks(serve, open_map, tmp_path):
    picture = Image.new("RGB", (1000, 500), "white")
    picture.paste("black", (480, 230, 520, 270))
    picture.save(tmp_path / "drawing.jpg")
    site = serve()
    page = open_map(site, "Set up")
    press(page, "Add floor")
    page.get_by_label("Name").fill("ground")
    page.get_by_label("Plan").set_input_files(tmp_path / "drawing.jpg")
    expect(page.get_by_text("Click a point whose place you know")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_text("The plan has no scale yet")).to_be_visible()
    for unscaled in ((1, 1), (9, 1)):  # until it is scaled a plan is 10 m wide, so these are 800 of its pixels apart
        page.mouse.click(*pixel_of(page, unscaled))
    page.get_by_label("Distance between").fill("4")
    page.get_by_label("First point's x").fill("2")
    save(page)
    floor = site.saved.floors["ground"]
    assert np.allclose([floor.width_m, *floor.corner], [5, 1.5, -0.5], atol=0.03)
    assert site.saved.area("main").floor == "ground"
    eventually(lambda: shows(page, (77, 77, 77), (4, 0.75)))  # the black square, through the plan's transparency


def test_each_floor_shows_its_own_anchors(serve, open_map):
    scene = scenes.building(areas=2, seconds=5)
    site = serve(scene, areas={"room-1": Area(floor="ground"), "room-2": Area(floor="first")})
    page = open_map(site)
    page.get_by_label("Floor").select_option("first")
    page.mouse.click(*pixel_of(page, scene.site.anchors["r2-a5"].position))
    expect(page.get_by_role("heading", name="r2-a5")).to_be_visible()
    press(page, "Back")
    row(page, "Anchors", "r1-a1").click()
    expect(page.get_by_label("Floor")).to_have_value("ground")


def test_a_dragged_anchor_is_only_a_guess_until_the_survey_places_it(serve, open_map):
    scene = scenes.walk(seconds=120, tags=0, position_error_m=0)
    site, truth = serve(scene, sound=True), scene.microphones["a5"].position
    page = open_map(site, "Set up")
    page.mouse.move(*pixel_of(page, truth))
    page.mouse.down()
    page.mouse.move(*pixel_of(page, (4.7, 0.8)), steps=3)
    page.mouse.up()
    assert site.saved.anchors["a5"].position == pytest.approx(truth)
    save(page)
    dragged = site.saved.anchors["a5"]
    assert dragged.position is None and dragged.near == pytest.approx((4.7, 0.8, truth[2]), abs=0.03)

    site.run(2)
    press(page, "Survey")
    press(page, "Start the survey")
    expect(page.get_by_text("Listening to the speakers")).to_be_visible()
    site.run(22)
    press(page, "Save these positions")
    expect(page.get_by_text("The positions are saved")).to_be_visible()
    assert math.dist(site.saved.anchors["a5"].position, truth) < 0.06

    press(page, "Live")
    page.mouse.click(*pixel_of(page, truth))
    site.until(page.get_by_role("img", name="Channel response. The first path is").is_visible)
    site.until(page.get_by_text("Locked", exact=True).is_visible)
    expect(page.get_by_text(re.compile(r"\d ppm"))).to_be_visible()


def test_an_anchor_is_added_by_keyboard_alone(serve, open_map):
    site = serve()
    page = open_map(site)

    def tab_to(target, key="Tab"):
        for _ in range(30):
            if target.evaluate("(element) => element === document.activeElement"):
                return
            page.keyboard.press(key)
        pytest.fail(f"the keyboard cannot reach {target}")

    for name in ("Set up", "Add anchor"):
        tab_to(page.get_by_role("button", name=name))
        page.keyboard.press("Enter")
    tab_to(page.get_by_role("application"), "Shift+Tab")
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    tab_to(page.get_by_label("Name"))
    page.keyboard.type("door\n")
    expect(row(page, "Anchors", "door")).to_contain_text("Not surveyed")
    assert 4.3 < site.saved.anchors["door"].near[0] < 5 and site.saved.speakers["door-speaker"].anchor == "door"


def test_it_fits_a_phone_in_the_dark_and_mutes_the_site(serve, open_map):
    site = serve()
    page = open_map(site, viewport={"width": 360, "height": 700}, color_scheme="dark", is_mobile=True, has_touch=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert np.median(Image.open(io.BytesIO(page.screenshot())).convert("L")) < 50
    page.touchscreen.tap(*pixel_of(page, site.saved.anchors["a3"].position))
    expect(page.get_by_role("heading", name="a3")).to_be_in_viewport()
    press(page, "Mute")
    site.until(page.get_by_text("The speakers are muted").is_visible)
    assert site.hub.silence.muted

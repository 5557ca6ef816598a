"""The phone page in Chromium: what it sends to the loudspeaker, and when."""

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.signal import resample_poly

from chirpfix.site import Tag
from chirpfix.sound.detector import Detector
from chirpfix.sound.ping import ping_waveform
from live import eventually

# Stands in for the phone: its output rate, its silent switch, its wake lock, and a tap on the wire to its loudspeaker.
PHONE = """
window.phone = { samples: [], pings: 0, locks: [], hidden: false };
navigator.audioSession = { type: "auto" };
navigator.wakeLock.request = async () => {
  const lock = { released: false, release: () => (lock.released = true) };
  phone.locks.push(lock);
  return lock;
};
Object.defineProperty(document, "hidden", { get: () => phone.hidden });
phone.hide = (hidden) => {
  phone.hidden = hidden;
  if (hidden) phone.locks.forEach((lock) => lock.release());
  document.dispatchEvent(new Event("visibilitychange"));
};
const recorder = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([[input]]) { this.port.postMessage([...(input ?? new Float32Array(128))]); return true; } });`;
window.AudioContext = class extends AudioContext {
  constructor(options) {
    super({ ...options, sampleRate: RATE });
    phone.context = this;
    this.wire = this.createGain();
    this.wire.connect(super.destination);
    this.audioWorklet.addModule(`data:text/javascript,${recorder}`).then(() => {
      const tap = new AudioWorkletNode(this, "tap");
      tap.port.onmessage = ({ data }) => phone.samples.push(...data);
      this.wire.connect(tap).connect(super.destination);
    }, () => {});
  }
  get destination() {
    phone.pings++;
    return this.wire;
  }
};
"""


@pytest.fixture
def start(visit):
    def started(site, tag="tag-1", rate=48_000):
        url = f"{site.origin}/phone#{site.phone_key(tag)}"
        page = visit(url, PHONE.replace("RATE", str(rate)), bypass_csp=True, is_mobile=True)
        page.get_by_role("button", name="Start").click()
        return page

    return started


def pings_again(page):
    before = page.evaluate("phone.pings")
    return eventually(lambda: page.evaluate("phone.pings") > before)


def stays_silent(page):
    before = page.evaluate("phone.pings")
    page.wait_for_timeout(800)
    return page.evaluate("phone.pings") == before


@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_what_the_page_plays_is_detected_as_its_own_tag(serve, start, rate):
    site = serve(tags={"tag-1": Tag(code=7), "guest": Tag(code=123)})
    page = start(site, "guest", rate)
    eventually(lambda: page.evaluate("phone.pings >= 6 && phone.samples.length") > 2.5 * rate)
    played = np.array(page.evaluate("phone.samples"))
    heard = resample_poly(played, 48_000, rate, window=("kaiser", 3))
    heard += np.random.default_rng(0).normal(0, 1e-3, len(heard))
    band_hz = site.saved.signal.band_hz
    detector = Detector(band_hz, range(1, 251))
    found = detector.hear(heard.astype(np.float32)) + detector.finish()
    assert len(found) >= 3 and {detection.code for detection in found} == {123}
    assert max(abs(detection.radial_mps) for detection in found) < 0.05  # a wrong rate would look like motion
    assert np.abs(played).max() == pytest.approx(0.1 * ping_waveform(123, band_hz, rate).max(), rel=0.05)  # -20 dB
    power, hz = np.abs(np.fft.rfft(played * np.hanning(len(played)))) ** 2, np.fft.rfftfreq(len(played), 1 / rate)
    assert power[hz < 15_000].sum() < 1e-5 * power.sum()  # no clicks


def test_a_rate_too_low_for_the_band_is_refused_with_advice(serve, start):
    page = start(serve(), rate=16_000)
    expect(page.get_by_role("alert")).to_contain_text("Disconnect any headset")
    expect(page.get_by_role("status")).to_contain_text("Stopped")
    assert page.evaluate("phone.pings") == 0


def test_it_overrides_the_silent_switch_and_comes_back_after_being_hidden_or_interrupted(serve, start):
    page, awake = start(serve()), "phone.locks.filter((lock) => !lock.released).length"
    assert pings_again(page) and page.evaluate("navigator.audioSession.type") == "playback"
    assert page.evaluate(awake) == 1
    page.evaluate("phone.hide(true)")
    assert stays_silent(page)
    page.evaluate("phone.hide(false)")
    assert pings_again(page) and page.evaluate(awake) == 1
    page.evaluate("phone.context.suspend()")
    page.get_by_role("button", name="Resume").click()
    assert pings_again(page)
    page.get_by_role("button", name="Stop").click()
    assert stays_silent(page) and page.evaluate(awake) == 0


def test_it_shows_its_position_obeys_the_mute_switch_and_stops_with_its_link(serve, start):
    site = serve()
    page = start(site)
    site.until(lambda: "within" in page.locator("#error").inner_text())
    fix = site.ask("/api/phone", secret=site.phone_key("tag-1"))[1]["fix"]
    eventually(
        lambda: (
            page.evaluate("position.textContent.split(',').map(parseFloat)")
            == pytest.approx([fix[axis] for axis in "xyz"], abs=0.006)
        )
    )
    site.hub.set_muted(True)
    expect(page.get_by_role("status")).to_contain_text("Paused")
    assert stays_silent(page)
    site.phone_key("tag-1", renew=True)
    expect(page.get_by_role("alert")).to_contain_text("This link no longer works")
    expect(page.get_by_role("status")).to_contain_text("Stopped")


def test_a_tag_added_on_the_map_gets_a_code_to_scan_and_a_word_about_the_certificate(serve, visit, chirpfix):
    site = serve()
    chirpfix("provision", site.path)
    site.path.write_text(site.path.read_text().replace("[web]", '[web]\nlisten = "0.0.0.0"\nhost = "localhost"'))
    site.until(lambda: (site.map.server.link or "").startswith("https://localhost:"))
    page = visit(site.map.server.link, ignore_https_errors=True)
    expect(page.get_by_role("region", name="Tags")).to_be_visible()
    page.get_by_role("button", name="Set up").click()
    page.get_by_role("button", name="Add tag").click()
    page.get_by_label("Name").fill("guest")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("img", name="QR code")).not_to_have_js_property("naturalWidth", 0)
    expect(page.get_by_text("this site signed its own certificate")).to_be_visible()
    phone = visit(site.origin + page.get_by_role("link").get_attribute("href"), ignore_https_errors=True)
    expect(phone.get_by_role("heading")).to_have_text("guest")

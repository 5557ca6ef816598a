"""Device faults that libasound's plugins cannot stage, with fakes just below pyalsaaudio's and RPi.GPIO's APIs."""

import queue

import alsaaudio
import numpy as np
import pytest

from chirpfix.anchor.alsa import AlsaMicrophone
from chirpfix.anchor.audio import Block
from chirpfix.anchor.health import Meter
from chirpfix.anchor.panel import PATTERNS, SLOT_S, Panel
from chirpfix.anchor.service import AnchorService
from chirpfix.live_messages import AnchorStatus
from chirpfix.messages import Message
from live import collect, eventually

WARM_UP_PERIODS = 12


@pytest.fixture
def card(monkeypatch):
    class Card:
        """Takes what it offers, whatever is asked, as ALSA does. Tests queue what each read gives."""

        offer = (("format_name", "S16_LE"), ("rate", 48_000), ("channels", 1), ("period_size", 960))
        avail, reads = None, queue.Queue()

        def __init__(self, *_, **__):
            self.info, self.close = lambda: dict(self.offer), lambda: None

        def read(self):
            try:
                raw = self.reads.get(timeout=0.01)
            except queue.Empty:
                return 0, b""
            self.reads.task_done()
            if isinstance(raw, Exception):
                raise raw
            return 960, raw

        @classmethod
        def give(cls, *reads):
            for raw in reads:
                cls.reads.put(raw)
            cls.reads.join()

    monkeypatch.setattr(alsaaudio, "PCM", Card)
    return Card


def period(value):
    return np.full(960, value, "<i2").tobytes()


@pytest.mark.parametrize(("name", "minus_half"), [("S16_LE", b"\x00\xc0"), ("S24_3LE", b"\x00\x00\xc0")])
def test_a_mono_usb_microphone_is_scaled_to_full_scale(card, name, minus_half):
    card.offer = dict(card.offer) | {"format_name": name}
    with AlsaMicrophone("usb") as microphone:
        card.give(*[minus_half * 960] * (WARM_UP_PERIODS + 1))
        assert np.array_equal(eventually(microphone.read).samples, np.full((960, 1), -0.5))


def test_a_device_that_quietly_takes_a_lower_rate_is_refused(card):
    card.offer = dict(card.offer) | {"rate": 16_000}
    with AlsaMicrophone("headset") as microphone:
        assert "16000 Hz" in eventually(lambda: microphone.problem)


def test_a_device_that_vanishes_is_reopened_and_the_gap_is_marked(card):
    with AlsaMicrophone("usb") as microphone:
        card.give(*[period(1)] * (WARM_UP_PERIODS + 2), alsaaudio.ALSAAudioError("No such device"))
        card.give(*[period(2)] * (WARM_UP_PERIODS + 1))
        blocks = [eventually(microphone.read) for _ in range(3)]
    assert [(block.samples[0, 0] * 2**15, block.after_gap) for block in blocks] == [(1, True), (1, False), (2, True)]


def test_slow_processing_never_stalls_capture_and_loses_the_oldest_sound(card):
    with AlsaMicrophone("usb") as microphone:
        card.give(*map(period, range(500)))  # ten seconds, with nobody reading
        first = eventually(microphone.read)
    assert first.after_gap and first.samples[0, 0] * 2**15 >= 445


def test_the_meter_reads_a_tone_in_the_band_and_ignores_one_below_it():
    t, meter = np.arange(960) / 48_000, Meter()
    sound = 0.01 * np.sin(2 * np.pi * 18_020 * t) + 0.5 * np.sin(2 * np.pi * 1010 * t)
    meter.hear(Block(sound[:, None], 48_000), (16_500, 20_500))
    assert meter.take_levels_dbfs()[0] == pytest.approx(-40, abs=0.2)


class Gpio:
    BCM, OUT, IN, LOW, PUD_UP = range(5)

    def __init__(self):
        self.levels = {}
        self.setmode, self.input = lambda mode: None, self.levels.__getitem__

    def setup(self, pin, direction, initial=None, pull_up_down=None):
        self.levels[pin] = pull_up_down == self.PUD_UP

    def output(self, pin, level):
        assert pin in self.levels
        self.levels[pin] = level

    def cleanup(self, pins):
        for pin in pins:
            del self.levels[pin]


def test_each_state_blinks_differently_and_old_pins_are_let_go():
    panel, seen = Panel(gpio := Gpio()), set()
    panel.use_pins(25, 23)
    panel.use_pins(5, 0)
    for state in PATTERNS:
        seen.add(tuple(panel.show(state, slot * SLOT_S) or gpio.levels[5] for slot in range(16)))
    assert len(seen) == 5 and list(gpio.levels) == [5]


def test_a_bouncing_button_identifies_its_anchor_once(mosquitto):
    class NoSound:
        problem, read = None, staticmethod(lambda: None)

    gpio, link = Gpio(), mosquitto.link("lab", clock=lambda: 0.0)
    presses = collect(link, "chirpfix/lab/anchor/door/identify", Message)
    statuses = collect(link, "chirpfix/lab/anchor/door/status", AnchorStatus)
    anchor = AnchorService("door", link, NoSound(), classifier=None, panel=Panel(gpio))
    for gpio.levels[23] in (True, False, True, False, False, True):
        anchor.step()
    link.settle()
    link.deliver()
    assert len(presses) == 1 and [status.pressed for status in statuses] == [False, True]

"""The anchor service: sound in, arrivals out, and the hub's requests obeyed."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from copy import copy

from chirpfix import __version__
from chirpfix.anchor.audio import AudioSource, Block, Player
from chirpfix.anchor.epoch import Epoch
from chirpfix.anchor.health import Meter, cpu_temperature_c, undervoltage
from chirpfix.anchor.panel import Panel
from chirpfix.anchor.recorder import Recorder
from chirpfix.errors import ChirpfixError
from chirpfix.link import LARGEST_SITE_BYTES, Link, Received
from chirpfix.live_messages import (
    AnchorState,
    AnchorStatus,
    ChannelResponse,
    RecordRequest,
    SharedSite,
    Silence,
)
from chirpfix.los.classifier import LosClassifier
from chirpfix.messages import AreaStatus, Message, PingRequest
from chirpfix.running import Every
from chirpfix.site import Anchor, Signal, Site
from chirpfix.site_model import LARGEST_MODEL_MESSAGE_BYTES, SHIPPED, SiteModel
from chirpfix.sound.ping import ping_waveform
from chirpfix.topics import AnchorReport

log = logging.getLogger(__name__)

STATUS_EVERY_S = 5.0
LOCK_KNOWN_FOR_S = 12.0  # an area repeats its status every five seconds
PRESS_SHOWN_FOR_S = 30.0
SILENT_DEVICE_S = 3.0
STALE_REQUEST_S = 1.0
MOST_COMMANDS_PER_S = 5  # also caps how much of the time a speaker can be made to sound
NEVER = float("-inf")


class AnchorService:
    def __init__(
        self,
        name: str,
        link: Link,
        source: AudioSource,
        classifier: LosClassifier,
        player: Player | None = None,
        panel: Panel | None = None,
        radio_problem: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.name, self.link = name, link
        self.site: Site | None = None
        self._source, self._player, self._own_classifier = source, player, classifier
        self._classifier, self._model_name = copy(classifier), SHIPPED  # a copy, so that its model can be swapped
        self._panel = panel or Panel(None)
        self._radio_problem = radio_problem  # reported, but no fault, since sound goes on without Bluetooth
        self._epoch: Epoch | None = None
        self._recorder: Recorder | None = None
        self._site_problem: str | None = None
        self._watched_areas: set[str] = set()
        self._silent = True  # until the hub says otherwise
        self._meter, self._dropped = Meter(), Counter[str]()
        self._reporting, self._reported = Every(STATUS_EVERY_S), ""
        self._overruns, self._busy_s, self._heard_s = 0, 0.0, 0.0
        self._started_s = link.clock()
        self._last_sound_s = self._locked_s = self._pressed_s = NEVER
        self._panel.use_pins(Anchor().led_pin, Anchor().button_pin)
        self._subscribe()

    @property
    def problem(self) -> str | None:
        problem = self._source.problem or self._meter.problem or self._site_problem
        if not problem and self.link.clock() - max(self._started_s, self._last_sound_s) > SILENT_DEVICE_S:
            return 'the sound card delivers nothing. Run "chirpfix doctor".'
        return problem or (self._player.problem if self._player else None)

    @property
    def state(self) -> AnchorState:
        if self.problem:
            return "fault"
        if self.link.problem:
            return "no_broker"
        if self._epoch is None:
            return "starting"
        return "locked" if self.link.clock() - self._locked_s < LOCK_KNOWN_FOR_S else "listening"

    @property
    def summary(self) -> str:
        waiting = "waiting for the site file from the hub" if self.site is None else None
        detail = self.problem or self.link.problem or waiting or self._radio_problem()
        return f'anchor "{self.name}": {self.state}' + (f": {detail}" if detail else "")

    def step(self) -> bool:
        block = self._source.read()
        now_s = self.link.deliver()
        if block is not None:
            started_s = time.perf_counter()
            self._hear(block, now_s)
            self._busy_s += time.perf_counter() - started_s
        state = self.state
        self._panel.show(state, now_s)
        if pressed := self._panel.newly_pressed(now_s):
            self._pressed_s = now_s
            self._publish("identify", Message())
        if self._reporting.due(now_s) or pressed or state != self._reported:
            self._report(state, now_s)
        return block is not None

    def _subscribe(self) -> None:
        link, topics = self.link, self.link.topics
        link.subscribe(topics.mute, Silence, self._on_silence)
        link.subscribe(topics.layout, SharedSite, self._on_site, largest_bytes=LARGEST_SITE_BYTES)
        link.subscribe(topics.model, SiteModel, self._on_model, largest_bytes=LARGEST_MODEL_MESSAGE_BYTES, most_per_s=5)
        limit = {"most_per_s": MOST_COMMANDS_PER_S}
        link.subscribe(topics.command(self.name, "ping"), PingRequest, self._on_ping_request, **limit)
        link.subscribe(topics.command(self.name, "record"), RecordRequest, self._on_record_request, **limit)
        link.subscribe(topics.command(self.name, "channel"), Message, self._on_channel_request, **limit)

    def _hear(self, block: Block, now_s: float) -> None:
        if block.after_gap and self._last_sound_s != NEVER:
            self._overruns += 1
            self._epoch = None
        self._last_sound_s = now_s
        self._heard_s += len(block.samples) / block.rate
        self._meter.hear(block, (self.site.signal if self.site else Signal()).band_hz)
        if self._epoch is None and self.site and not self._site_problem:
            self._listen_for(self.site, block.rate)
        if self._epoch:
            for arrival in self._epoch.hear(block.samples):
                self._publish("arrival", arrival)
        if self._recorder and (chunk := self._recorder.hear(block)):
            self._publish("sound", chunk)
            if chunk.last:
                self._recorder = None

    def _listen_for(self, site: Site, rate: int) -> None:
        try:
            if self._epoch:
                self._epoch.adopt(site)
            else:
                self._epoch, self._locked_s = Epoch(site, self.name, self._classifier, rate), NEVER
        except ChirpfixError as error:
            self._epoch, self._site_problem = None, str(error)

    def _on_site(self, received: Received[SharedSite]) -> None:
        site = received.message.site
        if site == self.site:
            return
        self.site, self._site_problem = site, None
        if self._player:
            self._player.prepare(any(speaker.anchor == self.name for speaker in site.speakers.values()))
        if (anchor := site.anchors.get(self.name)) is None:
            self._epoch, self._site_problem = None, f"the hub's site file has no [anchors.{self.name}]. Add it there."
            return
        if self._epoch:
            self._listen_for(site, self._epoch.rate)
        self._panel.use_pins(anchor.led_pin, anchor.button_pin)
        if anchor.area not in self._watched_areas:
            self._watched_areas.add(anchor.area)
            self.link.subscribe(self.link.topics.area(anchor.area, "status"), AreaStatus, self._on_area_status)

    def _on_model(self, received: Received[SiteModel]) -> None:
        """The listener carries on, so the clock keeps its lock."""
        if (name := received.message.name) == self._model_name:
            return
        try:
            learnt = received.message.load()
        except ChirpfixError as error:
            log.warning("%s", error)
            self._dropped["unusable_model"] += 1
            learnt, name = None, SHIPPED
        self._classifier.model, self._model_name = learnt or self._own_classifier.model, name
        self._report(self.state, self.link.clock())

    def _on_silence(self, received: Received[Silence]) -> None:
        self._silent = received.message.muted or received.message.quiet_hours

    def _on_area_status(self, received: Received[AreaStatus]) -> None:
        if not received.retained and (clock := received.message.clocks.get(self.name)):
            self._locked_s = received.at_s if clock.state == "locked" else NEVER

    def _on_ping_request(self, received: Received[PingRequest]) -> None:
        name = received.message.speaker
        speaker = self.site.speakers.get(name) if self.site else None
        if received.retained or self.link.clock() - received.at_s > STALE_REQUEST_S:
            self._dropped["stale_request"] += 1
        elif not (self.site and self._player and speaker and speaker.anchor == self.name):
            self._dropped["misaddressed"] += 1
        elif not self._silent:
            self._player.play(name, ping_waveform(speaker.code, self.site.signal.band_hz) * speaker.gain)

    def _on_record_request(self, received: Received[RecordRequest]) -> None:
        if received.retained:  # would start a recording at every reconnection
            self._dropped["stale_request"] += 1
        elif self.site and (anchor := self.site.anchors.get(self.name)):
            log.info("recording for %g s, as asked over MQTT", received.message.seconds)
            self._recorder = Recorder(received.message, self.site.signal.band_hz, 2 if anchor.second_microphone else 1)

    def _on_channel_request(self, received: Received[Message]) -> None:
        if self._epoch and (channel := self._epoch.latest_channel):
            response = ChannelResponse(
                envelope=channel.envelope.tolist(),
                step_s=float(channel.step_s),
                first=int(channel.first),
                noise=float(channel.noise),
            )
            self._publish("channel", response)

    def _report(self, state: AnchorState, now_s: float) -> None:
        level_dbfs, noise_dbfs = self._meter.take_levels_dbfs()
        status = AnchorStatus(
            software=__version__,
            state=state,
            problem=self.problem or self._radio_problem(),
            level_dbfs=level_dbfs,
            noise_dbfs=noise_dbfs,
            overruns=self._overruns,
            load=round(self._busy_s / self._heard_s, 3) if self._heard_s else None,
            temperature_c=cpu_temperature_c(),
            undervoltage=undervoltage(),
            pressed=now_s - self._pressed_s < PRESS_SHOWN_FOR_S,
            model=self._model_name,
            dropped=dict(self._dropped + Counter(self.link.drops())),
        )
        self.link.publish(self.link.topics.anchor(self.name, "status"), status, retain=True)
        self._reported, self._busy_s, self._heard_s = state, 0.0, 0.0

    def _publish(self, report: AnchorReport, message: Message) -> None:
        self.link.publish(self.link.topics.anchor(self.name, report), message)

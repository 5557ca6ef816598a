"""Every MQTT topic of a site, and who may write and read each. Any name may be "+", to subscribe to all."""

import re
from dataclasses import dataclass
from typing import Literal

AnchorReport = Literal["arrival", "online", "status", "identify", "channel", "sound"]
AnchorCommand = Literal["ping", "channel", "record"]
AreaReport = Literal["result", "online", "status"]
TagReport = Literal["fix", "status", "event", "presence"]
HubReport = Literal["online", "status", "model"]


@dataclass(frozen=True)
class Topics:
    site: str

    @property
    def root(self) -> str:
        return f"chirpfix/{self.site}"

    @property
    def layout(self) -> str:
        """The site file as the hub last accepted it."""
        return f"{self.root}/site"

    @property
    def mute(self) -> str:
        return f"{self.root}/mute"

    @property
    def set_mute(self) -> str:
        return f"{self.root}/mute/set"

    @property
    def model(self) -> str:
        return f"{self.root}/model"

    @property
    def set_model(self) -> str:
        return f"{self.root}/model/set"

    def anchor(self, name: str, report: AnchorReport) -> str:
        return f"{self.root}/anchor/{name}/{report}"

    def command(self, anchor: str, command: AnchorCommand) -> str:
        return f"{self.root}/command/{anchor}/{command}"

    def area(self, name: str, report: AreaReport) -> str:
        return f"{self.root}/area/{name}/{report}"

    def tag(self, name: str, report: TagReport) -> str:
        return f"{self.root}/tag/{name}/{report}"

    def hub(self, report: HubReport) -> str:
        return f"{self.root}/hub/{report}"

    def scan(self, anchor: str) -> str:
        """It holds the tags' Bluetooth identities, so it is among the commands, which no subscriber may read."""
        return f"{self.root}/command/{anchor}/scan"

    def radio(self, anchor: str) -> str:
        return f"{self.root}/anchor/{anchor}/radio"

    def magnetometer(self, tag: str) -> str:
        return f"{self.root}/device/{tag}/magnetometer"

    def room(self, tag: str) -> str:
        return f"{self.root}/tag/{tag}/room"

    def home_assistant(self, kind: Literal["tag", "anchor", "+"], name: str) -> str:
        return f"{self.root}/home-assistant/{kind}/{name}"

    def discovery(self, prefix: str, device: str | None = None) -> str:
        """Where Home Assistant looks for that device, or for any of this site's."""
        return f"{prefix}/device/chirpfix-{_plain(self.site)}/{_plain(device) if device else '+'}/config"

    # The filters below are the broker's access rules. The hub, and an area's solver, read and write `everything`.

    @property
    def everything(self) -> str:
        return f"{self.root}/#"

    def anchor_writes(self, name: str) -> list[str]:
        """Give "%u" as the name for a Mosquitto pattern."""
        return [f"{self.root}/anchor/{name}/#"]

    def anchor_reads(self, name: str) -> list[str]:
        return [self.layout, self.mute, self.model, self.area("+", "status"), f"{self.root}/command/{name}/#"]

    def device_writes(self, tag: str) -> list[str]:
        """A tag's own magnetometer. It reads nothing."""
        return [self.magnetometer(tag)]

    def subscriber_reads(self) -> list[str]:
        """All but the commands, the model, the recorded sound, and raw Bluetooth and magnetic readings."""
        reports: list[AnchorReport] = ["arrival", "online", "status", "identify", "channel"]
        whole_branches = [f"{self.root}/{branch}/#" for branch in ("tag", "area", "hub", "home-assistant")]
        return [self.layout, self.mute, *whole_branches, *(self.anchor("+", report) for report in reports)]

    def shared_with_home_assistant(self) -> list[str]:
        """Its own topics, under any prefix. The hub reads and writes them, and it reads them."""
        return [self.discovery("+"), "+/status"]

    def home_assistant_writes(self) -> list[str]:
        return [self.set_mute, "+/status"]


def name_in(topic: str) -> str:
    """The anchor, area or tag that a topic belongs to."""
    return topic.split("/")[3]


def _plain(name: str) -> str:
    """In the few characters that Home Assistant allows in a topic. No two names give the same."""
    return re.sub(r"[^A-Za-z0-9-]", lambda found: f"_{ord(found[0]):x}_", name)

"""Every MQTT topic of a site, and who may write and read each. Any name may be "+", to subscribe to all."""

from dataclasses import dataclass
from typing import Literal

AnchorReport = Literal["arrival", "online", "status", "identify", "channel", "sound"]
AnchorCommand = Literal["ping", "channel", "record"]
AreaReport = Literal["result", "online", "status"]
TagReport = Literal["fix", "status"]
HubReport = Literal["online", "status"]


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

    # The filters below are the broker's access rules. The hub, and an area's solver, read and write `everything`.

    @property
    def everything(self) -> str:
        return f"{self.root}/#"

    def anchor_writes(self, name: str) -> list[str]:
        """Give "%u" as the name for a Mosquitto pattern."""
        return [f"{self.root}/anchor/{name}/#"]

    def anchor_reads(self, name: str) -> list[str]:
        return [self.layout, self.mute, self.area("+", "status"), f"{self.root}/command/{name}/#"]

    def subscriber_reads(self) -> list[str]:
        """All but the commands and the recorded sound."""
        reports: list[AnchorReport] = ["arrival", "online", "status", "identify", "channel"]
        whole_branches = [f"{self.root}/{branch}/#" for branch in ("tag", "area", "hub")]
        return [self.layout, self.mute, *whole_branches, *(self.anchor("+", report) for report in reports)]


def name_in(topic: str) -> str:
    """The anchor, area or tag that a topic belongs to."""
    return topic.split("/")[3]

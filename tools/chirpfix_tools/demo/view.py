"""The demo on a terminal: a plan of the room, and the latest fixes beside the truth."""

import math
import statistics
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from chirpfix.live_messages import LiveFix
from chirpfix.sound.ping import PING_S
from chirpfix_tools.simulator import Emission, Scene

COLUMNS, ROWS = 48, 12
TRAIL_FIXES, LISTED_FIXES = 24, 6


@dataclass(frozen=True)
class Checked:
    """A fix, and the truth about the ping that gave it."""

    fix: LiveFix
    truth: tuple[float, float, float]
    blocked: list[str]

    @classmethod
    def against(cls, scene: Scene, pings: Sequence[Emission], fix: LiveFix) -> "Checked":
        if fix.source != "acoustic":
            x, y, z = scene.position(fix.tag, fix.t).tolist()
            return cls(fix, (x, y, z), [])
        flight = scene.flight(min(pings, key=lambda ping: abs(ping.t_s + PING_S / 2 - fix.t)))
        paths = {anchor: scene.true_arrival(flight, anchor) for anchor in scene.microphones}
        return cls(fix, flight.positions[1], [anchor for anchor, path in paths.items() if not (path and path.los)])

    @property
    def error_m(self) -> float:
        return math.dist((self.fix.x, self.fix.y, self.fix.z), self.truth)


class View:
    def __init__(self, scene: Scene, caption: str) -> None:
        self._scene, self._caption = scene, caption
        self._recent: deque[Checked] = deque(maxlen=TRAIL_FIXES)
        self._errors_m: list[float] = []
        self._bluetooth_errors_m: list[float] = []

    def add(self, checked: Checked) -> None:
        self._recent.append(checked)
        (self._errors_m if checked.fix.source == "acoustic" else self._bluetooth_errors_m).append(checked.error_m)

    @property
    def summary(self) -> str:
        if not self._errors_m:
            return "No fix yet: the speakers are pinging, to lock the anchors' clocks."
        summary = f"{len(self._errors_m)} fixes, median error {100 * statistics.median(self._errors_m):.1f} cm"
        if rough_m := self._bluetooth_errors_m:
            summary += f"; {len(rough_m)} by Bluetooth, {statistics.median(rough_m):.1f} m"
        return f"{summary} (simulated)."

    def __rich__(self) -> RenderableType:
        legend = Text.assemble(
            ("@", "bold cyan"), " the tag\n", ("?", "bold yellow"), " by Bluetooth\n",
            ("\N{MIDDLE DOT}", "cyan"), " earlier fixes\n\n",
            ("a1", "green"), " clear path\n", ("!a1", "bold red"), " judged blocked\n", ("a1", "dim"), " not heard",
        )  # fmt: skip
        top = Table.grid(padding=(0, 2))
        top.add_row(Panel(self._plan(), title="chirpfix demo", expand=False, padding=0), Group("", legend))
        return Group(top, self._table(), Text(self.summary, "bold"), Text(self._caption, "dim"))

    def _plan(self) -> Text:
        width_m, depth_m, _ = self._scene.rooms[0].size
        cells = [[(" ", "")] * COLUMNS for _ in range(ROWS)]

        def put(x: float, y: float, label: str, style: str) -> None:
            row = min(max(int((1 - y / depth_m) * ROWS), 0), ROWS - 1)
            column = min(max(int(x / width_m * COLUMNS), 0), COLUMNS - len(label))
            cells[row][column : column + len(label)] = [(letter, style) for letter in label]

        latest = self._recent[-1].fix if self._recent else None
        for checked in self._recent:
            put(
                checked.fix.x, checked.fix.y, "\N{MIDDLE DOT}", "cyan" if checked.fix.source == "acoustic" else "yellow"
            )
        for name, microphone in self._scene.microphones.items():
            x, y, _ = microphone.position
            if latest and name in latest.nlos:
                put(x, y, f"!{name}", "bold red")
            else:
                put(x, y, name, "green" if latest and name in latest.los else "dim")
        if latest:
            put(latest.x, latest.y, *(("@", "bold cyan") if latest.source == "acoustic" else ("?", "bold yellow")))
        return Text("\n").join(Text.assemble(*row) for row in cells)

    def _table(self) -> Table:
        table = Table("t, s", "fix, m", "truth, m", "error", "r95", "judged", "blocked", box=None)
        for checked in list(self._recent)[-LISTED_FIXES:]:
            fix = checked.fix
            if fix.source == "acoustic":
                verdict = (
                    f"{100 * checked.error_m:4.1f} cm",
                    f"{100 * fix.r95_m:2.0f} cm",
                    Text(" ".join(fix.nlos), "red"),
                )
            else:
                verdict = f"{checked.error_m:4.1f} m", f"{fix.r95_m:.1f} m", Text(fix.source, "yellow")
            table.add_row(
                f"{fix.t:5.1f}",
                *(" ".join(f"{value:.2f}" for value in place) for place in ((fix.x, fix.y, fix.z), checked.truth)),
                *verdict,
                " ".join(checked.blocked),
            )
        return table

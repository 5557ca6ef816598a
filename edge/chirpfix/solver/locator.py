"""One tag ping's arrivals to a position, or to the reason why there is none."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import compress

import numpy as np

from chirpfix.messages import Arrival, NoFixReason
from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.site.layout import Bounds
from chirpfix.solver.clocks import Clocks, middle_s
from chirpfix.solver.mirrors import Echoes, Mirrors
from chirpfix.solver.multilateration import EMISSION, POSITION, VELOCITY, Ranges
from chirpfix.solver.path_biases import PathBiases
from chirpfix.solver.paths import with_odds
from chirpfix.solver.tracking import Track, paths_needed
from chirpfix.solver.volume import Volume
from chirpfix.solver.withholding import FEWEST_CLEAR_PATHS, needs_a_second, reason_to_withhold

CLEAR_PATH_ODDS = 6.0  # anchors are put where they see the tags, while a model is trained on even numbers
# What an anchor cannot see in its own timing: uneven air at each ping, and the devices' responses at every ping.
PATH_SIGMA_M, DEVICE_SIGMA_M = 0.003, 0.004
RADIAL_SIGMA_MPS = 0.03  # mostly from merged echoes and a tag that sways, not from noise
BLUR_S = 0.004  # times the speed: a fast tag's echoes smear into its first path
WILD_PER_M = 0.02  # lost samples that no speaker ping has shown yet, or noise taken for a first path
WRONG_CLOCK_PER_M = 0.4  # a clock that was set by an echo is off by up to a few metres
LEARN_EVERY_S = 0.5
MERGED_ECHO_M = 0.035  # a path that sounds clear and is only this late was not blocked


@dataclass(frozen=True)
class Located:
    site_time_s: float
    position: np.ndarray
    velocity: np.ndarray
    covariance: np.ndarray
    r95_m: float
    los: list[str]
    nlos: list[str]


class Locator:
    def __init__(self, clocks: Clocks, bounds: Bounds | None):
        self._clocks, self._layout = clocks, clocks.layout
        positions = self._layout.microphone_positions if self._layout.anchors else np.zeros((1, 3))
        self._volume, self._mirrors = Volume.around(positions, bounds), Mirrors(positions)
        self._biases, self._learnt_s = PathBiases(len(self._layout.microphones)), -np.inf
        self._tracks: dict[str, Track] = {}
        self._settled_s: dict[str, float] = defaultdict(lambda: -np.inf)

    def locate(self, tag: str, height_m: float | None, heard: list[Arrival], time_s: float) -> Located | NoFixReason:
        """`time_s` is the site time of any of the arrivals."""
        layout, clocks, speed_mps = self._layout, self._clocks, self._clocks.speed_mps
        if tag not in self._tracks:
            self._tracks[tag] = Track(self._volume, height_m, len(layout.microphones))
        track, locked = self._tracks[tag], clocks.locked(time_s)
        alone = paths_needed(height_m)
        needed = FEWEST_CLEAR_PATHS if track.is_current(time_s) else alone
        heard = [arrival for arrival in heard if (arrival.anchor, arrival.microphone) in layout.microphones]
        if len({arrival.anchor for arrival in heard}) < needed:
            return "too_few_anchors"
        locking = any(layout.anchors[arrival.anchor] not in locked for arrival in heard)
        heard = [arrival for arrival in heard if layout.anchors[arrival.anchor] in locked]
        if len({arrival.anchor for arrival in heard}) < needed:
            return "clocks_not_locked"

        microphones = np.array([layout.microphones[arrival.anchor, arrival.microphone] for arrival in heard])
        arrived_s, sigma_s, p_los, radial_mps, trust = np.array([self._on_site_time(arrival) for arrival in heard]).T
        guess = track.position if track.is_current(time_s) else self._volume.centre
        positions = clocks.microphone_positions[microphones]
        sent_s = float(
            np.sort(arrived_s - np.sqrt(((positions - guess) ** 2).sum(axis=1)) / speed_mps)[len(heard) // 3]
        )
        lasting = clocks.lasting_errors(guess, time_s) + np.eye(len(layout.microphones)) * DEVICE_SIGMA_M**2
        blur_m = BLUR_S * np.abs(radial_mps).max()
        p_usable = with_odds(p_los, CLEAR_PATH_ODDS) * trust
        ranges = Ranges(
            microphones=positions,
            range_m=(arrived_s - sent_s) * speed_mps - self._biases.late_m[microphones],
            sigma_m=np.sqrt((sigma_s * speed_mps) ** 2 + PATH_SIGMA_M**2 + blur_m**2 + lasting.diagonal()[microphones]),
            p_los=p_usable,
            radial_mps=radial_mps * (speed_mps / NOMINAL_SOUND_MPS),
            sigma_mps=np.full(len(heard), RADIAL_SIGMA_MPS),
            wild_per_m=WILD_PER_M + WRONG_CLOCK_PER_M * (1 - trust) / (1 - p_usable),
        )
        estimate = track.update(
            sent_s,
            ranges,
            microphones,
            lasting,
            lambda found: self._mirrors.weigh(found, ranges, Echoes.of(heard, speed_mps)),
        )
        clear = (estimate.p_clear > 0.5) | ((p_los > 0.5) & (np.abs(estimate.late_m) < MERGED_ECHO_M))
        los = {arrival.anchor for arrival, is_clear in zip(heard, clear, strict=True) if is_clear}
        since_s = time_s - self._settled_s[tag]
        if reason := reason_to_withhold(estimate, len(los), alone, since_s):
            return reason
        if len(los) >= alone:
            self._settled_s[tag] = time_s
        if needs_a_second(estimate, len(los), alone, since_s, locking):
            return "ambiguous"
        if len(los) > alone:
            clocks.confirm([layout.anchors[name] for name in los])
            if time_s > self._learnt_s + LEARN_EVERY_S and self._mirrors.is_new_place(tag, estimate.state[POSITION]):
                self._learnt_s = time_s
                self._biases.learn(microphones, estimate.late_m, estimate.p_clear)
                self.learn_mirrors(tag, estimate.state[POSITION], list(compress(heard, clear)))
        return Located(
            site_time_s=sent_s + estimate.state[EMISSION] / speed_mps,
            position=estimate.state[POSITION],
            velocity=estimate.state[VELOCITY],
            covariance=estimate.covariance,
            r95_m=estimate.r95_m,
            los=sorted(los),
            nlos=sorted({arrival.anchor for arrival in heard} - los),
        )

    def forget(self, tag: str) -> None:
        self._tracks.pop(tag, None)

    def learn_mirrors(self, source: str, position: np.ndarray, clear: list[Arrival]) -> None:
        """From the clear paths of a source that is known to be at `position`."""
        if clear and self._mirrors.is_new_place(source, position):
            microphones = [self._layout.microphones[arrival.anchor, arrival.microphone] for arrival in clear]
            self._mirrors.learn(
                source,
                position,
                self._clocks.microphone_positions[microphones],
                Echoes.of(clear, self._clocks.speed_mps),
            )

    def _on_site_time(self, arrival: Arrival) -> tuple[float, ...]:
        clock = self._clocks.clocks[self._layout.anchors[arrival.anchor]]
        radial_mps = arrival.radial_mps + clock.rate * NOMINAL_SOUND_MPS
        return (
            clock.site_time_s(middle_s(arrival)),
            arrival.sigma_s,
            arrival.p_los,
            radial_mps,
            1 - (1 - clock.trust) * clock.doubt,
        )

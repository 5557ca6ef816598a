"""Puts an area's anchors on one time line, from the speakers' pings."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from chirpfix.messages import AnchorClock, Arrival
from chirpfix.physics import NOMINAL_SOUND_MPS
from chirpfix.solver.calibration import (
    TAPED_SIGMA_M,
    WANDER_MPS2,
    Soundings,
    calibrate,
    prior_covariance,
)
from chirpfix.solver.faults import MISS_M, FaultWatch
from chirpfix.solver.layout import Layout
from chirpfix.sound.ping import PING_S

WINDOW_S = 60.0
MOST_SOUNDINGS = 256  # bounds the cost of a fit, but every speaker's latest pings are kept
LEAST_TRUST = 0.15  # a doubtful clock is still used, but the other anchors must bear it out
DOUBT_AFTER_AGREEING = 0.3
LOCKED_SIGMA_M = 0.06
FORGOTTEN_SIGMA_M = 0.15  # a clock this vague is started afresh, which is surer than correcting it


def middle_s(arrival: Arrival) -> float:
    """When the middle of the ping arrived, which is the instant that Doppler leaves best known."""
    return arrival.t + PING_S / 2 * (1 + arrival.radial_mps / NOMINAL_SOUND_MPS)


@dataclass
class Clock:
    """Site time is `site_s` when the anchor's sample time is `local_s`, and gains `rate` on it."""

    local_s: float
    site_s: float
    watch: FaultWatch
    rate: float = 0.0
    trust: float = 0.0  # the probability that it was set by direct paths, and not by echoes
    doubt: float = 1.0  # the share of the opposite that fixes with anchors to spare have not ruled out

    @property
    def trusted(self) -> bool:
        return self.trust > LEAST_TRUST

    def site_time_s(self, local_s: float) -> float:
        return self.site_s + (local_s - self.local_s) * (1 + self.rate)

    def local_time_s(self, site_s: float) -> float:
        return self.local_s + (site_s - self.site_s) / (1 + self.rate)


@dataclass
class _Ping:
    speaker: int
    site_time_s: float
    heard: dict[int, Arrival]
    doubted: set[int] = field(default_factory=set)  # anchors at which it missed its time


class Clocks:
    def __init__(self, layout: Layout, shared: bool = False):
        """With `shared`, the microphones are channels of one recording, and need no speaker."""
        self.layout, self._shared, self._n = layout, shared, len(layout.anchors)
        self.clocks: dict[int, Clock] = {}
        if shared:
            self.clocks = {anchor: Clock(0, 0, FaultWatch(0), trust=1.0) for anchor in range(self._n)}
        self.microphone_positions = layout.microphone_positions
        self.position_sigma_m = TAPED_SIGMA_M
        self.restarts = 0  # how often any clock has been started or put in doubt
        self._slowness = 0.0
        self._shifts_m = np.zeros((layout.bodies, 3))
        self._covariance = prior_covariance(layout)
        self._offset_terms = np.zeros((3, self._n))
        self._fitted_s = 0.0
        most_pings = max(MOST_SOUNDINGS // max(self._n, 1), 2 * len(layout.speakers))
        self._pings: deque[_Ping] = deque(maxlen=most_pings)

    @property
    def speed_mps(self) -> float:
        return self.layout.speed_mps / (1 + self._slowness)

    def offset_sigma_m(self, site_time_s: float) -> np.ndarray:
        """Per anchor, against the others."""
        elapsed_s = 0 if self._shared else site_time_s - self._fitted_s
        variance = np.array([1, 2 * elapsed_s, elapsed_s**2]) @ self._offset_terms
        return np.sqrt(variance.clip(min=0) + (WANDER_MPS2 * elapsed_s**2) ** 2)

    def locked(self, site_time_s: float) -> set[int]:
        sigma_m = self.offset_sigma_m(site_time_s).tolist()
        sound = (
            a for a, clock in self.clocks.items() if clock.trusted and not (clock.watch.suspect or clock.watch.moved)
        )
        return {anchor for anchor in sound if sigma_m[anchor] < LOCKED_SIGMA_M}

    def describe(self, site_time_s: float) -> dict[int, AnchorClock]:
        """The anchors that are locked or have moved."""
        if not self.clocks:
            return {}
        described = {anchor: AnchorClock("moved") for anchor, clock in self.clocks.items() if clock.watch.moved}
        sigma_m, rates = self.offset_sigma_m(site_time_s).tolist(), [clock.rate for clock in self.clocks.values()]
        for anchor in self.locked(site_time_s):
            rate_ppm = 1e6 * float(sum(rates) / len(rates) - self.clocks[anchor].rate)
            described[anchor] = AnchorClock("locked", round(rate_ppm, 2), round(sigma_m[anchor], 4))
        return described

    def lasting_errors(self, position: np.ndarray, site_time_s: float) -> np.ndarray:
        """The covariance of the errors that the calibration leaves in each microphone's range to `position`."""
        n, anchors = self._n, self.layout.microphone_anchors
        rows, rays = np.arange(len(anchors)), position - self.microphone_positions
        length_m = np.sqrt((rays**2).sum(axis=1) + 1e-6)
        effect = np.zeros((len(rows), len(self._covariance)))
        effect[rows, anchors], effect[rows, n + anchors] = 1, site_time_s - self._fitted_s
        effect[:, 2 * n] = -length_m
        effect[rows[:, None], 2 * n + 1 + 3 * anchors[:, None] + np.arange(3)] = rays / length_m[:, None]
        trusted = [anchor for anchor, clock in self.clocks.items() if clock.trusted]
        effect -= effect[trusted].mean(axis=0)  # what all share only shifts the moment of emission
        errors = effect @ self._covariance @ effect.T
        if len(trusted) < n:  # a track still holds what a lost clock gave it, which was no worse than a locked one's
            lost = np.flatnonzero([anchor not in trusted for anchor in anchors.tolist()])
            errors[lost], errors[:, lost] = 0, 0
            errors[lost, lost] = LOCKED_SIGMA_M**2
        return errors

    def confirm(self, anchors: list[int]) -> None:
        """These agreed on a fix with one to spare, which a wrong clock seldom does."""
        for anchor in anchors:
            self.clocks[anchor].doubt *= DOUBT_AFTER_AGREEING

    def forget(self, anchor: int, keep_pings: int = 0) -> None:
        """Its sample time has jumped. Only its latest `keep_pings` pings came after that."""
        if self._shared:
            return
        self.clocks.pop(anchor, None)
        self.restarts += 1
        heard = [ping for ping in self._pings if anchor in ping.heard]
        for ping in heard[: len(heard) - keep_pings]:
            del ping.heard[anchor]
        for ping in heard:
            ping.doubted.discard(anchor)

    def hear(self, speaker: int, heard: dict[int, Arrival], rough_site_time_s: float) -> None:
        """Takes one speaker ping, by anchor."""
        if self._shared or len(heard) < 2:
            return
        if not heard.keys() & self.clocks.keys() and len(self.locked(rough_site_time_s)) > len(heard):
            return  # clocks started from it would be tied to none of the others
        sigma_m = self.offset_sigma_m(rough_site_time_s)
        for anchor in heard.keys() & self.clocks.keys():
            if self.clocks[anchor].trusted and sigma_m[anchor] > FORGOTTEN_SIGMA_M:
                self.forget(anchor)
        ping = _Ping(speaker, rough_site_time_s, dict(heard))
        self._pings.append(ping)
        while self._pings[0].site_time_s < rough_site_time_s - WINDOW_S:
            self._pings.popleft()
        self._watch(ping, sigma_m)
        self._start_clocks(ping)
        self._fit(rough_site_time_s)

    def _has_moved(self, body: int) -> bool:
        return body in self.clocks and self.clocks[body].watch.moved

    def _flight_s(self, speaker: int, anchors: list[int]) -> np.ndarray:
        length_m, outward, _ = self.layout.links(np.full(len(anchors), speaker), np.array(anchors))
        shifts_m = self._shifts_m[self.layout.speaker_bodies[speaker]] - self._shifts_m[anchors]
        return (length_m + (outward * shifts_m).sum(axis=1)) / self.speed_mps

    def _sent_s(self, ping: _Ping, anchors: list[int]) -> np.ndarray:
        """When the ping left its speaker, by each of those anchors' clocks."""
        arrived_s = [self.clocks[anchor].site_time_s(middle_s(ping.heard[anchor])) for anchor in anchors]
        return arrived_s - self._flight_s(ping.speaker, anchors)

    def _watch(self, ping: _Ping, sigma_m: np.ndarray) -> None:
        anchors = [anchor for anchor in ping.heard if anchor in self.clocks]
        sound = self.locked(ping.site_time_s)
        witnesses = np.array([anchor in sound and ping.heard[anchor].los for anchor in anchors], bool)
        if witnesses.sum() < 2:
            return
        sent_m = (self._sent_s(ping, anchors) - ping.site_time_s) * self.speed_mps
        agreeing = np.abs(sent_m[witnesses, None] - sent_m[witnesses]) < MISS_M
        if agreeing.sum(axis=1).max() < 2:
            return
        late_m = sent_m - sent_m[witnesses][agreeing[agreeing.sum(axis=1).argmax()]].mean()
        alone = int(np.count_nonzero(late_m[witnesses] < -MISS_M)) <= 1
        blur_m, carrier = self.layout.speaker_blur_m[ping.speaker], int(self.layout.speaker_bodies[ping.speaker])
        speaker_moved = self._has_moved(carrier)
        for anchor, late in zip(anchors, late_m.tolist(), strict=True):
            if speaker_moved and anchor != carrier:
                continue
            watch, doubt_m = self.clocks[anchor].watch, min(float(sigma_m[anchor]), LOCKED_SIGMA_M) + blur_m
            was_suspect = watch.suspect
            if pings := watch.note(ping.speaker, late, doubt_m, ping.heard[anchor].p_los, alone):
                self.forget(anchor, pings)
            elif watch.doubts_latest:
                ping.doubted.add(anchor)
            self.restarts += watch.suspect and not was_suspect

    def _start_clocks(self, ping: _Ping) -> None:
        """Gives each newcomer the clock that makes this ping arrive on time, if its path was not plainly blocked."""
        known = [anchor for anchor in ping.heard if anchor in self.clocks]
        new = [anchor for anchor in ping.heard if anchor not in self.clocks or self._is_adrift(anchor, ping)]
        known = [anchor for anchor in known if anchor not in new]
        if not new:
            return
        sent_s = ping.site_time_s
        if known:
            clear = [anchor for anchor in known if ping.heard[anchor].los and self.clocks[anchor].trusted] or known
            sent_s = float(np.sort(self._sent_s(ping, clear))[(len(clear) - 1) // 2])
        for anchor, flight_s in zip(new, self._flight_s(ping.speaker, new).tolist(), strict=True):
            own = (self.layout.speaker_bodies == anchor).nonzero()[0].tolist()
            watch = self.clocks[anchor].watch if anchor in self.clocks else FaultWatch(len(self.layout.speakers), own)
            self.clocks[anchor] = Clock(middle_s(ping.heard[anchor]), sent_s + flight_s, watch)

    def _is_adrift(self, anchor: int, ping: _Ping) -> bool:
        """A clock that was started from a blocked path never gains trust, so a clear one starts it again."""
        clock = self.clocks[anchor]
        return not clock.trusted and not clock.watch.moved and ping.heard[anchor].los

    def _fit(self, now_s: float) -> None:
        n, speed_mps = self._n, self.layout.speed_mps
        soundings = self._soundings(now_s)
        if soundings is None:
            return
        fitted = calibrate(self.layout, soundings, self._slowness)
        for anchor, clock in self.clocks.items():
            clock.local_s, clock.site_s = clock.local_time_s(now_s), now_s + fitted.unknowns[anchor] / speed_mps
            clock.rate += fitted.unknowns[n + anchor] / speed_mps
            clock.trust = float(fitted.trust[anchor])
        self._slowness, self._shifts_m = float(fitted.unknowns[2 * n]), fitted.unknowns[2 * n + 1 :].reshape(-1, 3)
        self.microphone_positions = self.layout.microphone_positions + self._shifts_m[self.layout.microphone_anchors]
        self._covariance, self.position_sigma_m, self._fitted_s = fitted.covariance, fitted.position_sigma_m, now_s
        trusted = [anchor for anchor, clock in self.clocks.items() if clock.trusted and not clock.watch.moved]
        relative = np.eye(n)
        relative[:, trusted] -= 1 / max(len(trusted), 1)
        blocks = (fitted.covariance[:n, :n], fitted.covariance[:n, n : 2 * n], fitted.covariance[n : 2 * n, n : 2 * n])
        self._offset_terms = np.array([(relative @ block * relative).sum(axis=1) for block in blocks])

    def _soundings(self, now_s: float) -> Soundings | None:
        speed_mps, rows, pings = self.layout.speed_mps, [], 0
        usable = {anchor: clock for anchor, clock in self.clocks.items() if not clock.watch.moved}
        for ping in self._pings:
            heard = [
                (a, usable[a], arrival) for a, arrival in ping.heard.items() if a in usable and a not in ping.doubted
            ]
            if len(heard) < 2 or self._has_moved(int(self.layout.speaker_bodies[ping.speaker])):
                continue
            # A fast clock hears a stretched ping. What all anchors agree on is the speaker's own clock.
            rates_mps = [-arrival.radial_mps - clock.rate * speed_mps for _, clock, arrival in heard]
            common_mps = sorted(rates_mps)[len(heard) // 2]
            for (anchor, clock, arrival), rate_mps in zip(heard, rates_mps, strict=True):
                site_s = clock.site_time_s(middle_s(arrival))
                time_m, sigma_m = (site_s - ping.site_time_s) * speed_mps, arrival.sigma_s * speed_mps
                rows.append(
                    (pings, ping.speaker, anchor, time_m, now_s - site_s, sigma_m, arrival.p_los, rate_mps - common_mps)
                )
            pings += 1
        if not rows:
            return None
        columns = np.array(rows).T
        numbers = columns[:3].astype(int)
        # The rates are held to a mean of zero, so that site time keeps the pace of the average crystal.
        columns[-1] -= np.mean([clock.rate for clock in usable.values()]) * speed_mps
        return Soundings(*numbers, *columns[3:])

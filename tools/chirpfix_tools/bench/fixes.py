"""The hub's work on one ping beside SciPy's robust least squares."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from chirpfix.messages import Fix
from chirpfix.offline import answers
from chirpfix.physics import ROOM_TEMPERATURE_C, sound_speed_mps
from chirpfix.solver.clocks import middle_s
from chirpfix.solver.table import solve_rows
from chirpfix_tools.bench.timing import Figure, best_cpu_s, speed_up
from chirpfix_tools.simulator import ArrivalErrors, Block, Scene, arrivals, scenes, true_fixes

SECONDS, BLOCKED_FOR_S = 60, 3
SOFT_SCALE_M = 0.01  # about the clear paths' noise


def figures(seed: int) -> Iterator[Figure]:
    """Six anchors on one clock, of which one is always blocked."""
    scene = _scene(seed)
    heard = arrivals(scene, ArrivalErrors(missed=0, missed_blocked=0, echo=0, delayed=0))
    received = [(at_s, arrival) for arrival, at_s in heard if arrival.source in scene.site.tags]
    truth = np.array([(ping.x, ping.y, ping.z) for ping in true_fixes(scene)])
    truth_s = np.array([ping.t for ping in true_fixes(scene)])
    by_anchor = defaultdict(list)
    for _, arrival in sorted(received, key=lambda item: item[1].t):
        by_anchor[arrival.anchor].append((middle_s(arrival), arrival.p_los))
    times_s, p_los = np.array([by_anchor[name] for name in scene.site.anchors]).T
    anchors = np.array([anchor.position for anchor in scene.site.anchors.values()])
    speed_mps = sound_speed_mps(scene.site.temperature_c or ROOM_TEMPERATURE_C)

    def tracked() -> list[float]:
        fixes = [fix for fix in answers(scene.site, received, shared_clock=True) if isinstance(fix, Fix)]
        rows = [np.abs(truth_s - fix.t).argmin() for fix in fixes]
        return [float(np.linalg.norm(truth[row] - (fix.x, fix.y, fix.z))) for row, fix in zip(rows, fixes, strict=True)]

    def alone() -> list[float]:
        fixes = solve_rows(anchors, times_s, speed_mps, p_los, scene.site.bounds)
        return [float(np.linalg.norm(truth[fix.row] - fix.position)) for fix in fixes]

    def scipy() -> list[float]:
        return np.linalg.norm([_soft_l1(anchors, row * speed_mps) for row in times_s] - truth, axis=1).tolist()

    tracked_ms, alone_ms, scipy_ms = (1000 * spent_s / len(truth) for spent_s in best_cpu_s(tracked, alone, scipy))
    scipy_cm = 100 * float(np.median(scipy()))
    for name, spent_ms, errors_m, least in (("the hub", tracked_ms, tracked(), 4), ("solve", alone_ms, alone(), None)):
        yield speed_up(f"One fix by {name}, one of six blocked; beside least_squares", spent_ms, scipy_ms, "ms", least)
        # A ping with no fix counts as the worst error.
        ours_cm = 100 * float(np.median(np.pad(errors_m, (0, len(truth) - len(errors_m)), constant_values=np.inf)))
        answered = f"{len(errors_m) / len(truth):.0%} answered"
        yield Figure("  its median error", ours_cm, scipy_cm, "cm", answered, "no worse", ours_cm <= scipy_cm)


def _scene(seed: int) -> Scene:
    scene = scenes.walk(seed=seed, seconds=SECONDS, blocked=0, ppm=0, wander_ppm=0, position_error_m=0, tags_from_s=1)
    rng, names = np.random.default_rng(seed), list(scene.site.anchors)
    for name in names:
        scene = scene.with_clock(name, start_s=0)
    spells_s = range(0, SECONDS, BLOCKED_FOR_S)
    blocks = [
        Block(rng.uniform(12, 35), rng.uniform(0.03, 0.3), None, str(rng.choice(names)), t, t + BLOCKED_FOR_S)
        for t in spells_s
    ]
    return replace(scene, blocks=tuple(blocks))


def _soft_l1(anchors: np.ndarray, range_m: np.ndarray) -> np.ndarray:
    range_m = range_m - range_m.min()

    def misfit(unknowns: np.ndarray) -> np.ndarray:
        return np.linalg.norm(anchors - unknowns[:3], axis=1) + unknowns[3] - range_m

    return least_squares(misfit, [*anchors.mean(axis=0), -2], loss="soft_l1", f_scale=SOFT_SCALE_M).x[:3]

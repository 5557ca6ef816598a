"""Timing that stays fair on a busy machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass

ROUNDS = 5


@dataclass(frozen=True)
class Figure:
    what: str
    ours: float
    baseline: float | None
    unit: str
    result: str
    target: str
    met: bool | None  # None where there is no target


def best_cpu_s(*jobs: Callable[[], object], rounds: int = ROUNDS) -> list[float]:
    """Each job's least CPU time. The jobs take turns, so that a slow spell falls on all of them."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            started_s = time.process_time()
            job()
            best[index] = min(best[index], time.process_time() - started_s)
    return best


def speed_up(what: str, ours: float, baseline: float, unit: str, least: float | None) -> Figure:
    ratio = baseline / ours
    target = f"{least:g} times" if least else ""
    return Figure(what, ours, baseline, unit, f"{ratio:.1f} times faster", target, ratio >= least if least else None)

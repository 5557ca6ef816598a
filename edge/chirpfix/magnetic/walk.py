"""From a magnetometer's samples, at any rate, to an even trace. Fields are (samples, 3), in microtesla."""

import numpy as np

RATE_HZ = 10  # a building's field changes over about a metre
SHORTEST_S = 3.0
STRONGEST_UT = 5000  # phones' magnetometers saturate under this
SETTLING_S = 0.3  # a phone's first samples are often left over from its last recording
LONGEST_GAP_S = 1.0  # a longer one is a pause, and is closed up


def is_possible(t_s: np.ndarray, field_ut: np.ndarray) -> np.ndarray:
    """A sensor that has not started gives zeros."""
    return np.isfinite(t_s) & (np.abs(field_ut) <= STRONGEST_UT).all(axis=-1) & field_ut.any(axis=-1)


def even_trace(t_s: np.ndarray, field_ut: np.ndarray) -> np.ndarray:
    """Means at `RATE_HZ`, with lone spikes removed, from samples that are all possible."""
    order = np.argsort(t_s, kind="stable")
    elapsed_s = np.diff(t_s[order], prepend=t_s.min()).clip(max=LONGEST_GAP_S).cumsum()
    tick = np.unique(np.rint(elapsed_s * RATE_HZ), return_inverse=True)[1]
    mean_s, *means = (np.bincount(tick, column) / np.bincount(tick) for column in (elapsed_s, *field_ut[order].T))
    ticks_s = np.arange(SETTLING_S * RATE_HZ, elapsed_s[-1] * RATE_HZ + 0.5) / RATE_HZ
    trace = np.column_stack([np.interp(ticks_s, mean_s, axis) for axis in means])
    trace[1:-1] = np.median([trace[:-2], trace[1:-1], trace[2:]], axis=0)
    return trace

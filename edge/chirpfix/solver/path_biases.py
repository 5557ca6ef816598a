"""How late each microphone's clear paths come, wherever the tag is.

The speakers set the clocks over a few fixed paths, whose merged echoes leave each clock a little off. A tag that moves
about shows by how much.
"""

import numpy as np

GAIN = 0.05  # so about twenty places count, and one place's own echoes count little
LEAK = 0.015  # what no fix can show, such as a shift of all positions, must not build up
LARGEST_M = 0.01  # of one residual; more is likelier a path that bent around someone
SURELY_CLEAR = 0.9


class PathBiases:
    def __init__(self, microphones: int):
        self.late_m = np.zeros(microphones)

    def learn(self, microphones: np.ndarray, late_m: np.ndarray, p_clear: np.ndarray) -> None:
        """From what was left over by a fix with a path to spare, at a new place."""
        self.late_m *= 1 - LEAK
        self.late_m[microphones] += GAIN * (p_clear > SURELY_CLEAR) * late_m.clip(-LARGEST_M, LARGEST_M)

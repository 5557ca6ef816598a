"""How an anchor is doing: its sound levels, and its board's temperature and supply."""

from collections import deque
from pathlib import Path

import numpy as np

from chirpfix.anchor.audio import Block

SYSFS = Path("/sys")
FLOOR_DBFS = -200.0
NOISE_PERCENTILE = 20  # pings and their echoes can fill most blocks of a busy room
CLIPPED = 0.999
DEAD_AFTER_S = 2.0  # a live microphone's own noise changes its samples within milliseconds
CLIPS_AFTER_S = 2.0  # its own speaker may clip it, but only for the length of a ping
REMEMBERED_BLOCKS = 500


def decibels(power: float) -> float:
    """Against a full-scale sine."""
    return round(max(FLOOR_DBFS, 10 * float(np.log10(2 * power + 1e-30))), 1)


def band_power(mono: np.ndarray, rate: int, band_hz: tuple[float, float]) -> float:
    """The mean square of the part of `mono` that lies in the band."""
    window = np.hanning(len(mono) + 2)[1:-1]
    low, high = (round(edge_hz * len(mono) / rate) for edge_hz in band_hz)
    in_band = np.fft.rfft(mono * window)[low:high]
    return 2 * float(np.vdot(in_band, in_band).real) / (len(mono) * float(window @ window))


class Meter:
    """Watches the first microphone."""

    def __init__(self) -> None:
        self._powers: deque[float] = deque(maxlen=REMEMBERED_BLOCKS)
        self._unchanging_s = self._clipping_s = 0.0

    @property
    def problem(self) -> str | None:
        if self._unchanging_s >= DEAD_AFTER_S:
            return 'the microphone gives no signal. Check the data wire on GPIO20, then run "chirpfix doctor".'
        if self._clipping_s >= CLIPS_AFTER_S:
            return 'the microphone clips. Lower its gain or move it away from the noise, then run "chirpfix doctor".'
        return None

    def hear(self, block: Block, band_hz: tuple[float, float]) -> None:
        mono, length_s = block.samples[:, 0], len(block.samples) / block.rate
        lowest, highest = mono.min(), mono.max()
        self._unchanging_s = 0 if highest > lowest else self._unchanging_s + length_s
        self._clipping_s = self._clipping_s + length_s if max(highest, -lowest) >= CLIPPED else 0
        self._powers.append(band_power(mono, block.rate, band_hz))

    def take_levels_dbfs(self) -> tuple[float | None, float | None]:
        """The loudest block and the noise floor since the last call."""
        powers = list(self._powers)
        self._powers.clear()
        if not powers:
            return None, None
        return decibels(max(powers)), decibels(sorted(powers)[len(powers) * NOISE_PERCENTILE // 100])


def cpu_temperature_c(sysfs: Path = SYSFS) -> float | None:
    millidegrees = _number(sysfs / "class/thermal/thermal_zone0/temp")
    return None if millidegrees is None else millidegrees / 1000


def undervoltage(sysfs: Path = SYSFS) -> bool | None:
    """The alarm of the Pi's rpi_volt driver. None on other machines."""
    alarms = [_number(path) for path in sysfs.glob("class/hwmon/*/in0_lcrit_alarm")]
    return any(alarms) if alarms else None


def _number(path: Path) -> int | None:
    try:
        return int(path.read_text())
    except (OSError, ValueError):
        return None

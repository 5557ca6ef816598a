"""One ping as one microphone hears it.

The ping is resampled once per path, which gives each its own delay, Doppler, acceleration and clock drift.
That is done on the band's complex envelope, at an eighth of the sample rate for the default band.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from chirpfix.sound.ping import PING_S, SAMPLE_RATE, Sweep, ping_waveform
from chirpfix_tools.simulator.chance import generator
from chirpfix_tools.simulator.devices import FULL_SCALE_DB_SPL, Transducer
from chirpfix_tools.simulator.paths import diffuse_tail, single_paths
from chirpfix_tools.simulator.rooms import lengths
from chirpfix_tools.simulator.scene import Flight, Scene

SKIRTS_HZ = 2000  # kept beside the band, both sides together, for the ping's ramps and Doppler
MARGIN_S = 0.005  # before and after a ping, for its stretch and the filters' ringing
TABLE_RATE = 4 * SAMPLE_RATE  # linear interpolation at this rate errs by about -70 dB
FRAME_S = 0.05  # lengths are multiples of this, so that the carrier falls on a bin and responses can be cached
TAIL_DIRECTIONS = 8  # a moving source's tail is spread over this many Doppler shifts
FAINTEST_PATH = 1e-4  # in amplitude, against the strongest
BATCH = 24  # paths resampled at once; more makes scratch arrays that the allocator hands back to the system each time
SAME_PLACE_M = 0.01  # within about half a wavelength, the tail stays the same


@dataclass(frozen=True)
class Baseband:
    centre_hz: float
    half_width_hz: float
    decimation: int

    @classmethod
    def of(cls, band_hz: tuple[float, float]) -> "Baseband":
        sweep = Sweep.in_band(band_hz)
        decimation = next(d for d in (12, 10, 8, 6, 5, 4) if sweep.width_hz + SKIRTS_HZ <= SAMPLE_RATE / d)
        return cls(sweep.centre_hz, sweep.width_hz / 2, decimation)

    @property
    def rate(self) -> int:
        return SAMPLE_RATE // self.decimation

    @property
    def knots_hz(self) -> np.ndarray:
        """A path's gain is worked out at these three, and follows a parabola between them."""
        return self.centre_hz + self.half_width_hz * np.array([-1, 0, 1])

    def bins(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Which bins of a baseband FFT are real frequencies, and their places in the full-rate real FFT."""
        places = np.rint((fft.fftfreq(size) + self.centre_hz / self.rate) * size).astype(int)
        real = np.flatnonzero((places > 0) & (places < size * self.decimation // 2))
        return real, places[real]


def heard_ping(scene: Scene, flight: Flight, anchor: str, channel: int) -> tuple[int, np.ndarray] | None:
    """The index of its first sample on the anchor's unbroken count, and the samples, without noise."""
    truth = scene.true_arrival(flight, anchor, channel)
    if truth is None:
        return None
    name, band_hz = flight.emission.source, scene.site.signal.band_hz
    source, microphone, band = scene.sources[name], scene.microphones[anchor], Baseband.of(band_hz)
    paths = single_paths(scene, flight, anchor, channel, truth, band.knots_hz)
    energy, colour = diffuse_tail(scene, flight, anchor, truth, band.knots_hz, flight.sound_mps / band.rate)

    # The length of each path at the ping's start, middle and end. The tail's rows come last.
    strengths = np.abs(paths.gains).max(0)
    kept = np.flatnonzero(strengths > FAINTEST_PATH * strengths.max())
    positions = np.array(flight.positions)
    ways_m = lengths(paths.towards[kept, None] - positions) + paths.onward_m[kept, None]
    rng = generator("tail", scene.seed, name, anchor, channel, *np.rint(positions[1] / SAME_PLACE_M).astype(int))
    moved_m = math.dist(flight.positions[0], flight.positions[2])
    directions = TAIL_DIRECTIONS if moved_m else 1
    cosines = 2 * (np.arange(directions) + rng.random(directions)) / directions - 1
    ways_m = np.vstack([ways_m, truth.range_m + truth.late_m + np.outer(cosines, (-moved_m / 2, 0, moved_m / 2))])

    direct_s = microphone.clock.unbroken_s(truth.scene_s)
    clock_rate = microphone.clock.unbroken_s(truth.scene_s + 1) - direct_s
    first = math.floor((direct_s - 2 * MARGIN_S) * SAMPLE_RATE)
    arrive_s = (np.array(flight.times_s) - truth.scene_s + ways_m / flight.sound_mps) * clock_rate
    table = _envelope_table(scene.site.source(name).code, band_hz)
    arrive_s += direct_s - first / SAMPLE_RATE
    batches = (_resample(table, band, arrive_s[row : row + BATCH]) for row in range(0, len(arrive_s), BATCH))
    starts, copies = map(np.concatenate, zip(*batches, strict=True))

    frame, width = round(FRAME_S * band.rate), copies.shape[1]
    size = frame * math.ceil((max(starts.max(), starts[-1] + len(energy)) + width) / frame)
    summed = np.zeros((3, size), np.complex64)
    for start, copy, gains in zip(
        starts.tolist(), copies, paths.gains.T[kept, :, None].astype(np.complex64), strict=False
    ):
        summed[:, start : start + width] += gains * copy
    tail = _tail_spectrum(copies[len(kept) :], starts[len(kept) :], energy, size, rng)
    real, places, weights = _filters(band, size, source.transducer, microphone.transducer)
    spectrum = np.zeros(size * band.decimation // 2 + 1, np.complex64)
    spectrum[places] = ((fft.fft(summed) + colour[:, None].astype(np.float32) * tail)[:, real] * weights).sum(0)
    return first, fft.irfft(spectrum) * (band.decimation * 10 ** ((source.level_db_spl - FULL_SCALE_DB_SPL) / 20))


def _resample(table: np.ndarray, band: Baseband, arrive_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the ping per row of (n, 3) arrival times of its start, middle and end, and where each begins."""
    starts = np.maximum((arrive_s[:, 0] - MARGIN_S / 2) * band.rate, 0).astype(int)
    steps_s = np.arange(round((PING_S + 1.5 * MARGIN_S) * band.rate), dtype=np.float32) / band.rate
    t0, t1, t2 = (arrive_s - starts[:, None] / band.rate).T[:, :, None]
    early, late = PING_S / 2 / (t1 - t0), PING_S / 2 / (t2 - t1)
    bend = (late - early) / (t2 - t0)
    # Ping time is a parabola in arrival time. Only its small lead is kept, so that single precision is enough.
    c0, c1, c2 = np.array([bend * t0 * t1 - early * t0, early - 1 - bend * (t0 + t1), bend], np.float32)
    lead_s = c0 + steps_s * (c1 + steps_s * c2)
    place = (steps_s + MARGIN_S + lead_s) * TABLE_RATE
    whole = np.floor(place)
    pairs = table.take(whole.astype(np.intp), axis=0, mode="clip")
    copies = pairs[..., 0] + pairs[..., 1] * (place - whole)
    start_turns = (starts[:, None] * (band.centre_hz / band.rate) % 1).astype(np.float32)
    phase = (lead_s * band.centre_hz - start_turns) * math.tau
    carrier = np.empty_like(copies)
    carrier.real, carrier.imag = np.cos(phase), np.sin(phase)
    return starts, copies * carrier


def _tail_spectrum(
    copies: np.ndarray, starts: np.ndarray, energy: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Gaussian echoes, each of which repeats one of `copies`."""
    echoes = np.zeros((len(copies), size), np.complex64)
    rows = rng.integers(len(copies), size=len(energy))
    gains = rng.standard_normal(2 * len(energy)).view(complex) * np.sqrt(energy / 2)
    echoes[rows, starts[rows] + np.arange(len(energy))] = gains
    return (fft.fft(echoes) * fft.fft(copies, size)).sum(0)


@lru_cache(maxsize=256)
def _filters(band: Baseband, size: int, loudspeaker: Transducer, microphone: Transducer) -> tuple[np.ndarray, ...]:
    """`band.bins`, and the (3, bins) weights of the three knots, with both transducers' responses."""
    real, places = band.bins(size)
    hz = places * band.rate / size
    x = (hz - band.centre_hz) / band.half_width_hz
    responses = loudspeaker.response(hz, band.centre_hz) * microphone.response(hz, band.centre_hz)
    return real, places, (np.array([x * (x - 1) / 2, 1 - x * x, x * (x + 1) / 2]) * responses).astype(np.complex64)


@lru_cache(maxsize=64)
def _envelope_table(code: int, band_hz: tuple[float, float]) -> np.ndarray:
    """(n, 2): the envelope of a ping with an RMS of 1, from MARGIN_S before it, and the step to the next value."""
    band, ping = Baseband.of(band_hz), ping_waveform(code, band_hz)
    size = round((PING_S + FRAME_S) * band.rate)
    spectrum = fft.rfft(
        np.pad(ping / ping.std(), (round(MARGIN_S * SAMPLE_RATE), 0)), size * band.decimation, norm="forward"
    )
    _, places = band.bins(size)
    wide = np.zeros(size * TABLE_RATE // band.rate, np.complex64)
    wide[places - round(band.centre_hz * size / band.rate)] = spectrum[places]
    envelope = fft.ifft(wide, norm="forward") * np.complex64(np.exp(1j * math.tau * band.centre_hz * MARGIN_S))
    return np.stack([envelope[:-1], np.diff(envelope)], axis=1)

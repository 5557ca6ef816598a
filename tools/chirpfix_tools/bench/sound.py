"""The anchor's work beside SciPy's."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace
from scipy import signal

from chirpfix.los.classifier import LosClassifier
from chirpfix.offline import listen
from chirpfix.site import Site, Tag
from chirpfix.sound.baseband import Baseband
from chirpfix.sound.detector import BLOCK_S
from chirpfix.sound.matched import MatchedFilter
from chirpfix.sound.ping import SAMPLE_RATE, Sweep, baseband_chirps, ping_waveform
from chirpfix.sound.trigger import EVERY
from chirpfix_tools.bench.timing import Figure, best_cpu_s, speed_up
from chirpfix_tools.simulator import render, scenes

SECONDS = 36
PER_SECOND = "ms of CPU per second of sound"
ANCHOR = "a1"
LIVE_BLOCK = 960


def figures(seed: int) -> Iterator[Figure]:
    scene = scenes.walk(seed=seed, seconds=SECONDS + 1, rate_hz=2.5, tags_from_s=0)  # and a speaker a second
    sound = render(scene)[ANCHOR].ravel()[: SECONDS * SAMPLE_RATE].astype(np.float32)  # a quick length for SciPy
    yield _matched_filter(sound, Sweep.in_band(scene.site.signal.band_hz))
    yield from _detect(sound, scene.site)


def _matched_filter(sound: np.ndarray, sweep: Sweep) -> Figure:
    chirps = baseband_chirps(sweep, SAMPLE_RATE)
    chirps *= np.exp(2j * np.pi * sweep.centre_hz * np.arange(chirps.shape[1]) / SAMPLE_RATE)
    kernels, analytic = chirps[:, ::-1].conj().astype(np.complex64), sound.astype(np.complex64)

    def ours() -> None:
        baseband = Baseband(sweep, SAMPLE_RATE)
        matched = MatchedFilter(baseband_chirps(sweep, baseband.rate), EVERY)
        for block in np.array_split(sound, round(SECONDS / BLOCK_S)):
            matched.correlate(baseband.convert(block).ravel())

    # One call with both kernels shares the forward FFT, which is SciPy's fastest way.
    times_s = best_cpu_s(ours, lambda: signal.oaconvolve(analytic[None], kernels, axes=1), rounds=15)
    ours_ms, scipy_ms = (1000 * spent_s / SECONDS for spent_s in times_s)
    return speed_up("Matched filter, both chirps; beside oaconvolve", ours_ms, scipy_ms, PER_SECOND, 4)


def _detect(sound: np.ndarray, site: Site) -> Iterator[Figure]:
    classifier, double = LosClassifier.load(), sound.astype(float)
    pings = [ping_waveform(code, site.signal.band_hz).astype(float) for code in site.sources_by_code()]
    spare = [code for code in range(1, 300) if code not in site.sources_by_code()][:249]
    crowded = replace(site, tags={**site.tags, **{f"spare-{code}": Tag(code=code) for code in spare}})
    live_blocks = np.array_split(sound, len(sound) // LIVE_BLOCK)
    times_s = best_cpu_s(
        lambda: list(listen(site, ANCHOR, [sound], SAMPLE_RATE, classifier)),
        lambda: [np.abs(signal.hilbert(signal.correlate(double, ping, "same"))).max() for ping in pings],
        lambda: list(listen(crowded, ANCHOR, [sound], SAMPLE_RATE, classifier)),
        lambda: list(listen(site, ANCHOR, live_blocks, SAMPLE_RATE, classifier)),
        rounds=9,
    )
    ours_ms, scipy_ms, crowded_ms, live_ms = (1000 * spent_s / SECONDS for spent_s in times_s)
    yield speed_up("All of detect, seven sources; beside correlate and hilbert", ours_ms, scipy_ms, PER_SECOND, 4)
    yield speed_up("The same in an anchor's 20 ms blocks", live_ms, scipy_ms, PER_SECOND, None)
    ratio = crowded_ms / ours_ms
    what = "detect with 250 tags; beside one"
    yield Figure(what, crowded_ms, ours_ms, PER_SECOND, f"{ratio:.2f} times the cost", "1.5 times", ratio <= 1.5)

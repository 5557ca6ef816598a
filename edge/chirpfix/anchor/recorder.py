"""The one way that sound leaves an anchor: a recording that its owner asked for, cut to the band."""

import numpy as np

from chirpfix.anchor.audio import Block
from chirpfix.live_messages import RecordRequest, SoundChunk

SPEECH_TOP_HZ = 12_000  # the highest sounds of speech, "s" and "f", have faded by here
SKIRT_HZ = 600  # from the band's edge to full rejection
REJECTION_DB = 120  # takes a shout below the microphone's own noise
CHUNK_S = 0.2


def holds_speech(band_hz: tuple[float, float], whole_spectrum: bool) -> bool:
    return whole_spectrum or band_hz[0] - SKIRT_HZ < SPEECH_TOP_HZ


def band_pass_taps(band_hz: tuple[float, float], rate: int) -> np.ndarray:
    """A Kaiser-windowed filter. Its phase is linear, so it delays every ping alike."""
    half = int((REJECTION_DB - 8) / (2.285 * 2 * np.pi * SKIRT_HZ / rate) / 2) + 1
    n = np.arange(-half, half + 1)
    low, high = 2 * (band_hz[0] - SKIRT_HZ / 2) / rate, min(1, 2 * (band_hz[1] + SKIRT_HZ / 2) / rate)
    return (high * np.sinc(high * n) - low * np.sinc(low * n)) * np.kaiser(len(n), 0.1102 * (REJECTION_DB - 8.7))


class Recorder:
    def __init__(self, request: RecordRequest, band_hz: tuple[float, float], microphones: int) -> None:
        self._request, self._band_hz, self._microphones = request, band_hz, microphones
        self._blocks: list[np.ndarray] = []
        self._sent_frames = 0
        self._history: np.ndarray | None = None

    def hear(self, block: Block) -> SoundChunk | None:
        """Call it until it returns a chunk that is the last."""
        samples, problem = block.samples[:, : self._microphones], None
        if holds_speech(self._band_hz, self._request.whole_spectrum) and not self._request.speech_allowed:
            problem = "it would hold speech, which was not allowed. Record again, and confirm."
        elif block.after_gap and (self._blocks or self._sent_frames):
            problem = 'the anchor lost samples. Run "chirpfix doctor" on it, and record again.'
        self._blocks.append(samples[:0] if problem else samples)
        frames = sum(map(len, self._blocks))
        frames_left = round(self._request.seconds * block.rate) - self._sent_frames
        last = problem is not None or frames >= frames_left
        if frames < CHUNK_S * block.rate and not last:
            return None
        sound = np.concatenate(self._blocks)[:frames_left]
        if len(sound) and not self._request.whole_spectrum:
            sound = self._keep_band(sound, block.rate)
        chunk = SoundChunk(
            take=self._request.take,
            rate=block.rate,
            channels=2 if sound.shape[1] == 2 else 1,
            first_frame=self._sent_frames,
            samples=sound.astype("<f4").tobytes(),
            last=last,
            problem=problem,
        )
        self._blocks, self._sent_frames = [], self._sent_frames + len(sound)
        return chunk

    def _keep_band(self, sound: np.ndarray, rate: int) -> np.ndarray:
        taps = band_pass_taps(self._band_hz, rate)
        if self._history is None:
            self._history = np.zeros((len(taps) - 1, sound.shape[1]))
        joined = np.concatenate([self._history, sound])
        self._history = joined[len(sound) :]
        return np.stack([np.convolve(channel, taps, "valid") for channel in joined.T], axis=1)

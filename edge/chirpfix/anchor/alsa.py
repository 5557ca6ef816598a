"""The real microphone and speaker. Each has a thread that does nothing else, and reopens a device that vanishes."""

import threading
from collections import deque
from typing import Self

import alsaaudio
import numpy as np

from chirpfix.anchor.audio import BLOCK_S, Block
from chirpfix.errors import ChirpfixError
from chirpfix.sound.ping import SAMPLE_RATE

PERIOD_FRAMES = round(BLOCK_S * SAMPLE_RATE)
CAPTURE_PERIODS = 16  # costs no delay, and rides out a third of a second without the CPU
PLAYBACK_PERIODS = 5  # every one delays a requested ping
WARM_UP_S = 0.25  # microphones thump as their clock starts
LONGEST_BACKLOG_S = 1.0  # older sound could no longer give a fresh fix
REOPEN_S = 1.0
LOWEST_RATE = 44_100
# Best first. ALSA answers a format that the device lacks with the device's first, which may not be its best.
FORMATS = {"S32_LE": 4, "S24_3LE": 3, "S16_LE": 2}  # bytes per sample


class Stream:
    """An open PCM, with the settings that the device really took."""

    def __init__(self, direction: int, device: str, periods: int) -> None:
        if not hasattr(alsaaudio.PCM, "avail"):
            raise ChirpfixError('this pyalsaaudio hides lost samples. Install 0.11 or later: pip install ".[pi]".')
        for wanted in FORMATS:
            self.pcm = alsaaudio.PCM(
                direction,
                device=device,
                rate=SAMPLE_RATE,
                channels=2,
                format=getattr(alsaaudio, f"PCM_FORMAT_{wanted}"),
                periodsize=PERIOD_FRAMES,
                periods=periods,
            )
            info = self.pcm.info()
            if info["format_name"] == wanted and info["rate"] >= LOWEST_RATE:
                self.rate, self.channels, self.period_frames = info["rate"], info["channels"], info["period_size"]
                self.width = FORMATS[wanted]
                return
            self.pcm.close()
        raise ChirpfixError(
            f'"{device}" offers {info["format_name"]} at {info["rate"]} Hz. '
            f"Use a device with one of {', '.join(FORMATS)} at {LOWEST_RATE} Hz or more."
        )

    def decode(self, raw: bytes) -> np.ndarray:
        """The first two channels as float32. Narrow samples become the top bytes of 32-bit ones."""
        narrow = np.frombuffer(raw, np.uint8).reshape(-1, self.width)
        wide = np.zeros((len(narrow), 4), np.uint8)
        wide[:, 4 - self.width :] = narrow
        return wide.view("<i4").reshape(-1, self.channels)[:, :2].astype(np.float32) / 2**31

    def encode(self, mono: np.ndarray) -> bytes:
        """The same on every channel, since the amplifier's wiring picks left, right or their mean."""
        wide = np.repeat(np.clip(mono.astype(float), -1, 1) * (2**31 - 1), self.channels).astype("<i4")
        return wide.view(np.uint8).reshape(-1, 4)[:, 4 - self.width :].tobytes()


class _Device:
    direction: int
    periods: int
    advice: str

    def __init__(self, device: str) -> None:
        self.problem: str | None = None
        self._device = device
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_open, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(REOPEN_S)  # a hung device must not stop the process from ending

    def _wanted(self) -> bool:
        return not self._closing.is_set()

    def _use(self, stream: Stream) -> None:
        raise NotImplementedError

    def _keep_open(self) -> None:
        while not self._closing.is_set():
            try:
                if self._wanted():
                    stream = Stream(self.direction, self._device, self.periods)
                    self.problem = None
                    try:
                        self._use(stream)
                    finally:
                        stream.pcm.close()
                self.problem = None
            except alsaaudio.ALSAAudioError as error:
                self.problem = f"{error}. {self.advice}"
            except ChirpfixError as error:
                self.problem = str(error)
            self._closing.wait(REOPEN_S if self.problem else BLOCK_S)


class AlsaMicrophone(_Device):
    direction, periods = alsaaudio.PCM_CAPTURE, CAPTURE_PERIODS
    advice = 'Check that the microphone is connected, and that "arecord -L" lists it.'

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self._backlog: deque[Block] = deque()
        self._backlog_frames = 0
        self._filled = threading.Condition()

    def read(self) -> Block | None:
        with self._filled:
            if not self._filled.wait_for(lambda: self._backlog, 5 * BLOCK_S):
                return None
            self._backlog_frames -= len(self._backlog[0].samples)
            return self._backlog.popleft()

    def _use(self, stream: Stream) -> None:
        unbroken_frames, after_gap = 0, True
        while self._wanted():
            frames, raw = stream.pcm.read()
            if frames < 0:  # an overrun, after which pyalsaaudio has restarted the stream
                unbroken_frames, after_gap = 0, True
            elif frames and (unbroken_frames := unbroken_frames + frames) > WARM_UP_S * stream.rate:
                self._queue(stream.decode(raw), stream.rate, after_gap)
                after_gap = False

    def _queue(self, samples: np.ndarray, rate: int, after_gap: bool) -> None:
        with self._filled:
            if self._backlog_frames > LONGEST_BACKLOG_S * rate:  # all of it goes, so that one stall costs one epoch
                self._backlog.clear()
                self._backlog_frames, after_gap = 0, True
            self._backlog.append(Block(samples, rate, after_gap))
            self._backlog_frames += len(samples)
            self._filled.notify()


class AlsaPlayer(_Device):
    """Writes silence between pings, because the driver switches the amplifier off with the stream."""

    direction, periods = alsaaudio.PCM_PLAYBACK, PLAYBACK_PERIODS
    advice = 'Check that the speaker is connected, and that "aplay -L" lists it.'

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self._needed = False
        self._waiting: deque[np.ndarray] = deque(maxlen=2)

    def prepare(self, needed: bool) -> None:
        self._needed = needed

    def play(self, speaker: str, samples: np.ndarray) -> None:
        if not self.problem:
            self._waiting.append(samples)

    def _wanted(self) -> bool:
        return self._needed and super()._wanted()

    def _use(self, stream: Stream) -> None:
        if stream.rate != SAMPLE_RATE:
            raise ChirpfixError(
                f'"{self._device}" plays at {stream.rate} Hz. Use a device that plays at {SAMPLE_RATE}.'
            )
        silence = stream.encode(np.zeros(stream.period_frames))
        stream.pcm.write(silence)  # the amplifier wakes 5 ms after the stream starts
        while self._wanted():
            sound = stream.encode(self._waiting.popleft()) if self._waiting else silence
            for start in range(0, len(sound), len(silence)):
                if stream.pcm.write(sound[start : start + len(silence)].ljust(len(silence), b"\0")) < 0:
                    break  # an underrun: the rest of a broken ping would only be mistimed

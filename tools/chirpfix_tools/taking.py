"""Collects one recording from many anchors over MQTT, straight into files."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from chirpfix.errors import ChirpfixError
from chirpfix.files import replacing
from chirpfix.link import Link, Received
from chirpfix.live_messages import RecordRequest, SoundChunk
from chirpfix.topics import name_in

LARGEST_CHUNK_BYTES = 1 << 20
PATIENCE_S = 5.0  # chunks come five times a second


@dataclass
class Track:
    anchor: str
    path: Path
    heard_at_s: float = 0.0
    file: soundfile.SoundFile | None = None
    frames: int = 0
    seconds: float = 0.0
    finished: bool = False
    problem: str | None = None


class Take:
    """A track ends at its first gap, so every file is one unbroken capture. Ctrl-C keeps what has come."""

    def __init__(self, link: Link, anchors: list[str], folder: Path) -> None:
        self._link, self._name, self._folder = link, secrets.token_hex(4), folder
        self._tracks = {anchor: Track(anchor, folder / f"{anchor}.wav") for anchor in anchors}
        self._files = ExitStack()
        for track in self._tracks.values():
            if track.path.exists():
                raise ChirpfixError(f"{track.path} is an earlier recording. Choose another folder, or delete it.")

    def record(
        self, seconds: float, whole_spectrum: bool, speech_allowed: bool, advance: Callable[[float], None]
    ) -> list[Track]:
        link, tracks, shown_s = self._link, list(self._tracks.values()), 0.0
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ChirpfixError(f"{self._folder}: {error.strerror}. Choose another folder.") from error
        link.subscribe(link.topics.anchor("+", "sound"), SoundChunk, self._on_chunk, largest_bytes=LARGEST_CHUNK_BYTES)
        with self._files, suppress(KeyboardInterrupt):
            self._files.callback(self._ask, RecordRequest(take=self._name, seconds=0))
            self._ask(
                RecordRequest(
                    take=self._name, seconds=seconds, whole_spectrum=whole_spectrum, speech_allowed=speech_allowed
                )
            )
            while not all(track.finished for track in tracks):
                self._give_up_on_silent_tracks(link.deliver(0.1))
                longest_s = max(track.seconds for track in tracks)
                advance(longest_s - shown_s)
                shown_s = longest_s
        return tracks

    def _ask(self, request: RecordRequest) -> None:
        for track in self._tracks.values():
            if track.problem or not track.finished:
                track.heard_at_s = self._link.clock()
                self._link.publish(self._link.topics.command(track.anchor, "record"), request)
        self._link.settle()

    def _give_up_on_silent_tracks(self, now_s: float) -> None:
        for track in self._tracks.values():
            if not track.finished and now_s - track.heard_at_s > PATIENCE_S:
                track.finished = True
                track.problem = (
                    "it sent no sound. See \"chirpfix status\", and use the hub's login, not a subscriber's."
                )

    def _on_chunk(self, received: Received[SoundChunk]) -> None:
        chunk, track = received.message, self._tracks.get(name_in(received.topic))
        if track is None or track.finished or chunk.take != self._name:
            return
        form = (track.file.samplerate, track.file.channels) if track.file else (chunk.rate, chunk.channels)
        if chunk.first_frame != track.frames or form != (chunk.rate, chunk.channels):
            track.finished, track.problem = True, "the network lost some sound. Record fewer anchors at once."
            return
        track.heard_at_s, track.finished, track.problem = received.at_s, chunk.last, chunk.problem
        if chunk.samples:
            self._write(track, np.frombuffer(chunk.samples, "<f4").reshape(-1, chunk.channels), chunk.rate)

    def _write(self, track: Track, samples: np.ndarray, rate: int) -> None:
        try:
            if track.file is None:
                scratch = self._files.enter_context(replacing(track.path, 0o600))
                opened = soundfile.SoundFile(scratch, "w", rate, samples.shape[1], "FLOAT")
                track.file = self._files.enter_context(opened)
            track.file.write(samples)
        except soundfile.LibsndfileError as error:
            track.finished, track.problem = True, f"cannot write {track.path} ({error.error_string}). Check the disk."
        else:
            track.frames += len(samples)
            track.seconds = track.frames / rate

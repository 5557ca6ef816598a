"""One area's microphones and speakers, as arrays."""

from dataclasses import dataclass

import numpy as np

from chirpfix.physics import ROOM_TEMPERATURE_C, sound_speed_mps
from chirpfix.site import Site

TYPED_TEMPERATURE_SIGMA_C, UNKNOWN_TEMPERATURE_SIGMA_C = 2.0, 7.0
SPEED_SHARE_PER_C = 0.0017


@dataclass(frozen=True)
class Layout:
    """A body is something that was placed by itself: each anchor, then each free-standing speaker."""

    anchors: dict[str, int]  # only those with a position
    microphones: dict[tuple[str, int], int]  # each anchor's first, in order, then any second ones
    microphone_positions: np.ndarray
    microphone_anchors: np.ndarray
    speakers: dict[str, int]
    speaker_positions: np.ndarray
    speaker_bodies: np.ndarray
    speaker_gaps_m: np.ndarray  # to its own anchor's microphone; 0 if it has none
    speaker_blur_m: np.ndarray  # how far off it may be, where only that gap is known
    bodies: int
    speed_mps: float
    speed_share_sigma: float

    @classmethod
    def of(cls, site: Site, area: str) -> "Layout":
        placed = {name: anchor for name, anchor in site.anchors_in(area).items() if anchor.position}
        anchors = {name: index for index, name in enumerate(placed)}
        positions = {(name, 0): np.array(anchor.position) for name, anchor in placed.items()}
        for name, anchor in placed.items():
            if anchor.second_microphone:
                positions[name, 1] = positions[name, 0] + anchor.second_microphone
        speakers = {name: speaker for name, speaker in site.speakers_in(area).items() if site.speaker_position(speaker)}
        free = [name for name, speaker in speakers.items() if speaker.anchor is None]
        bodies = [anchors[s.anchor] if s.anchor else len(anchors) + free.index(name) for name, s in speakers.items()]
        gaps_m = [speaker.gap_m for speaker in speakers.values()]
        temperature_c = site.area(area).temperature_c
        return cls(
            anchors=anchors,
            microphones={key: index for index, key in enumerate(positions)},
            microphone_positions=np.reshape(list(positions.values()), (-1, 3)),
            microphone_anchors=np.array([anchors[name] for name, _ in positions], int),
            speakers={name: index for index, name in enumerate(speakers)},
            speaker_positions=np.array([site.speaker_position(s) for s in speakers.values()], float).reshape(-1, 3),
            speaker_bodies=np.array(bodies, int),
            speaker_gaps_m=np.array(gaps_m),
            speaker_blur_m=np.array(gaps_m) * [speaker.offset is None for speaker in speakers.values()] / np.sqrt(3),
            bodies=len(anchors) + len(free),
            speed_mps=sound_speed_mps(ROOM_TEMPERATURE_C if temperature_c is None else temperature_c),
            speed_share_sigma=SPEED_SHARE_PER_C
            * (UNKNOWN_TEMPERATURE_SIGMA_C if temperature_c is None else TYPED_TEMPERATURE_SIGMA_C),
        )

    def links(self, speaker: np.ndarray, anchor: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each link's length, its direction from the anchor, and how far its speaker may be from where it is put."""
        rays = self.speaker_positions[speaker] - self.microphone_positions[anchor]
        own = self.speaker_bodies[speaker] == anchor
        length_m = np.where(own, self.speaker_gaps_m[speaker], np.linalg.norm(rays, axis=1))
        return length_m, rays / length_m.clip(min=1e-3)[:, None], self.speaker_blur_m[speaker] * ~own

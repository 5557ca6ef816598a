"""The simulated figures of docs/bluetooth.md. `pytest -m slow -s` on this file prints them."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from chirpfix.hub.radio_maps import radio_map_path
from chirpfix_tools.simulator import Walk, scenes
from chirpfix_tools.simulator.bluetooth import Pocket

TAUGHT_S, SILENT_S, SEEDS = 40, 25, range(100, 110)


@dataclass(frozen=True)
class Leaving:
    """Walks as before, and from `from_s` due east as far as `to_x`."""

    walk: Walk
    from_s: float
    to_x: float

    def at(self, t_s):
        east_m = np.clip(1.2 * np.subtract(t_s, self.from_s), 0, self.to_x - self.walk.at(self.from_s)[0])
        return self.walk.at(np.minimum(t_s, self.from_s)) + np.multiply.outer(east_m, [1, 0, 0])


def followed(radio_rig, seed, loss_db, beyond_m):
    """Each Bluetooth fix's time, error and radius. The room's east wall is at x = 8."""
    scene = scenes.walk(seconds=TAUGHT_S + SILENT_S + 1, seed=seed, tags_from_s=2)
    if beyond_m:
        tag = scene.sources["tag-1"]
        scene = replace(
            scene,
            sources={**scene.sources, "tag-1": replace(tag, motion=Leaving(tag.motion, TAUGHT_S + 1, 8 + beyond_m))},
        )
    rig = radio_rig(scene, (Pocket("tag-1", TAUGHT_S, np.inf, loss_db),))
    rig.run(TAUGHT_S + SILENT_S)
    rig.hub.close()
    rig.hub.link.__exit__()
    radio_map_path(rig.path).unlink()
    rough = [fix for fix in rig.by("bluetooth") if fix.t >= TAUGHT_S]
    return [(fix.t, np.linalg.norm(scene.position("tag-1", fix.t) - (fix.x, fix.y, fix.z)), fix.r95_m) for fix in rough]


def test_a_tag_that_walks_far_from_the_building_stops_being_placed(radio_rig):
    times_s, errors_m, radii_m = np.transpose(followed(radio_rig, seed=0, loss_db=0, beyond_m=40))
    assert len(times_s) >= 4 and times_s.max() < TAUGHT_S + SILENT_S - 4 and np.mean(errors_m <= radii_m) >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loss_db", "beyond_m", "most_m", "least_inside"),
    [(4, 0, 1.2, 0.95), (10, 0, 4, 0.93), (0, 3, 4, 0.85), (0, 8, 7, 0.8)],
)
def test_the_radius_holds_in_a_pocket_and_behind_a_wall(radio_rig, loss_db, beyond_m, most_m, least_inside):
    _, errors_m, radii_m = np.transpose([row for seed in SEEDS for row in followed(radio_rig, seed, loss_db, beyond_m)])
    inside = np.mean(errors_m <= radii_m)
    print(f"\n{loss_db} dB, {beyond_m} m beyond: {len(errors_m)} fixes, mean error {errors_m.mean():.1f} m, ", end="")
    print(f"median r95 {np.median(radii_m):.1f} m, {inside:.0%} inside")
    assert errors_m.mean() < most_m and inside >= least_inside

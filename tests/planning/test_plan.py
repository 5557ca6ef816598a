"""`chirpfix plan`, against geometry worked by hand and against a least-squares solver."""

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy.optimize import least_squares

from chirpfix.offline import locate
from chirpfix_tools.cli import main
from chirpfix_tools.planning.expected_error import SIGMA_PER_M, TIMING_SIGMA_M, Assumptions, expected_errors_m
from chirpfix_tools.simulator import render, scenes, true_fixes
from chirpfix_tools.simulator.scenes import MIXED_HEIGHTS

CORNERS = [(0, 0, 1.2), (4, 0, 1.2), (4, 4, 1.2), (0, 4, 1.2)]


def assumed(**changes):
    return Assumptions(**{"height_m": 1.2, "height_known": False, "range_m": 20, "placing_m": 0, **changes})


@pytest.fixture
def layout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(places, key="position"):
        tables = [f"[anchors.a{number}]\n{key} = {list(place)}" for number, place in enumerate(places, 1)]
        (tmp_path / "site.toml").write_text("\n".join(tables))
        return "site.toml"

    return write


def test_the_middle_of_a_square_is_as_good_as_one_path():
    """Each axis has the information of 4 * cos²(45°) = 2 paths, so the two variances add up to one path's."""
    error_m = expected_errors_m(np.array(CORNERS), np.array([(2, 2, 1.2)]), assumed(height_known=True))
    assert error_m[0, 0] == pytest.approx(np.hypot(TIMING_SIGMA_M, SIGMA_PER_M * 8**0.5))


@pytest.mark.parametrize("blocked", [None, 4])
def test_a_solver_makes_the_forecast_error(blocked):
    anchors, tag, rng = np.array(MIXED_HEIGHTS[:6]), np.array([2.0, 1.5, 1.2]), np.random.default_rng(0)
    used = anchors if blocked is None else np.delete(anchors, blocked, axis=0)
    range_m = np.linalg.norm(used - tag, axis=1)
    sigma_m, misses = np.hypot(TIMING_SIGMA_M, SIGMA_PER_M * range_m), []
    for _ in range(300):
        measured = np.linalg.norm(used + rng.normal(0, 0.01, used.shape) - tag, axis=1) + rng.normal(0, sigma_m)
        fit = least_squares(lambda at, m=measured: np.linalg.norm(used - at[:3], axis=1) + at[3] - m, [*tag, 0])
        misses.append(np.sum((fit.x[:3] - tag) ** 2))
    forecast_m = expected_errors_m(anchors, tag[None], assumed(placing_m=0.01))[0 if blocked is None else blocked + 1]
    assert np.mean(misses) ** 0.5 == pytest.approx(forecast_m[0], rel=0.12)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["walk", "ceiling", "corridor"])
def test_the_forecast_is_near_the_error_on_simulated_sound(name):
    """With -s, this prints the figures in docs/planning.md."""
    errors_m, forecasts_m = [], []
    for seed in range(4):
        scene = scenes.SCENES[name](seed=seed, seconds=16, blocked=0)
        truth, anchors = true_fixes(scene, clock="a1"), np.array([m.position for m in scene.microphones.values()])
        settings = assumed(height_known=name == "corridor", range_m=10, placing_m=0.01)
        for fix in locate(scene.site, render(scene)):
            if fix.t > 6:
                ping = min(truth, key=lambda ping, t=fix.t: abs(ping.t - t))
                place = np.array([(ping.x, ping.y, ping.z)])
                errors_m.append(np.linalg.norm(place - (fix.x, fix.y, fix.z)))
                forecasts_m.append(expected_errors_m(anchors, place, settings)[0, 0])
    error_m, forecast_m = np.sqrt(np.mean(np.square([errors_m, forecasts_m]), axis=1))
    print(f"\n{name}: {len(errors_m)} fixes, {100 * error_m:.1f} cm RMS; forecast {100 * forecast_m:.1f} cm")
    assert 0.5 < error_m / forecast_m < 2


def test_four_anchors_have_none_to_spare_unless_the_height_is_known(layout, chirpfix):
    site = layout(MIXED_HEIGHTS[:4], key="near")
    (free,), (flat,) = (chirpfix("plan", site, "--no-picture", *more) for more in ([], ["--height-known"]))
    assert free["covered"] > 0.9 and (free["blocked_covered"], free["blocked_median_m"]) == (0, None)
    assert flat["blocked_covered"] > 0.9 and flat["median_m"] < flat["blocked_median_m"]


def test_a_short_range_leaves_holes_which_the_picture_shows(layout, chirpfix):
    site, pictures, covered = layout(MIXED_HEIGHTS[:6]), [], []
    for range_m in (10, 5):
        covered.append(chirpfix("plan", site, "--range", range_m)[0]["covered"])
        pictures.append((np.asarray(Image.open("site-plan.png").convert("HSV"))[..., 1] > 80).mean())
    assert covered[0] == 1 and 0 < covered[1] < 0.6 and pictures[1] < 0.5 * pictures[0]


def test_level_anchors_get_a_warning(layout):
    result = CliRunner().invoke(main, ["plan", layout([(x, y, 2.9) for x, y, _ in MIXED_HEIGHTS]), "--no-picture"])
    assert "nearly in one plane" in result.stderr


def test_one_anchor_covers_nothing(layout, chirpfix):
    assert chirpfix("plan", layout(CORNERS[:1]))[0]["covered"] == 0


def test_mistakes_are_named(layout, refusal, tmp_path):
    site = layout(CORNERS)
    assert "must end in" in refusal("plan", site, "-o", site)
    assert 'Did you mean "main"' in refusal("plan", site, "--area", "mian")
    (tmp_path / site).write_text("[anchors.door]\n")
    assert "anchors.door: it has no place" in refusal("plan", site)

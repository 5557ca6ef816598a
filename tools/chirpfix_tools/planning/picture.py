"""Draws the forecasts as heat maps: a row for each floor, with all paths clear and with one blocked."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from chirpfix.files import replacing
from chirpfix_tools.planning.expected_error import AreaForecast

STEPS_CM = (0, 1.5, 2, 3, 4, 5, 7, 10, 15, 25, 50)
COLOURS = ScalarMappable(BoundaryNorm(STEPS_CM, 256), colormaps["viridis_r"])
NO_FIX: dict[str, Any] = {"facecolor": "#f2f2f2", "edgecolor": "#999999", "hatch": "////", "linewidth": 0}
MOST_NAMED_ANCHORS = 40
PANEL_INCHES = 5.6


def draw(floors: Mapping[str | None, Sequence[AreaForecast]], title: str, path: Path) -> None:
    shapes = [_shape(forecasts) for forecasts in floors.values()]
    figure = Figure(figsize=(2 * PANEL_INCHES + 1.6, sum(shapes) * PANEL_INCHES + 0.8 * len(shapes) + 0.7))
    figure.set_layout_engine("compressed")
    rows = figure.subplots(len(floors), 2, squeeze=False, height_ratios=shapes)
    for (floor, forecasts), (left, right) in zip(floors.items(), rows, strict=True):
        prefix = f"{floor}: " if floor else ""
        _panel(left, forecasts, [one.clear_m for one in forecasts], f"{prefix}All paths clear")
        _panel(right, forecasts, [one.blocked_m for one in forecasts], f"{prefix}The most needed path blocked")
    figure.colorbar(COLOURS, ax=rows, label="expected error, cm RMS", ticks=STEPS_CM, format="%g")
    figure.legend(handles=[Patch(label="no fix", **NO_FIX)], loc="outside lower right", frameon=False)
    figure.suptitle(title)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)


def _extent(forecasts: Sequence[AreaForecast]) -> tuple[np.ndarray, np.ndarray]:
    places = [place[:2] for one in forecasts for place in (one.low, one.high, *one.anchors.values())]
    margin_m = 0.03 * np.ptp(places, axis=0).max()
    return np.min(places, axis=0) - margin_m, np.max(places, axis=0) + margin_m


def _shape(forecasts: Sequence[AreaForecast]) -> float:
    low, high = _extent(forecasts)
    return float(np.clip((high - low)[1] / (high - low)[0], 0.25, 1.5))


def _panel(axes: Axes, forecasts: Sequence[AreaForecast], maps_m: Sequence[np.ndarray], title: str) -> None:
    low, high = _extent(forecasts)
    anchors = {name: place for one in forecasts for name, place in one.anchors.items()}
    for one, error_m in zip(forecasts, maps_m, strict=True):
        (left, bottom), (right, top) = one.low, one.high
        axes.fill([left, right, right, left], [bottom, bottom, top, top], zorder=0, **NO_FIX)
        colours = COLOURS.to_rgba(np.ma.masked_invalid(error_m * 100), bytes=True)
        axes.imshow(colours, origin="lower", extent=(left, right, bottom, top), interpolation="nearest", zorder=1)
    named = len(anchors) <= MOST_NAMED_ANCHORS
    x, y, _ = np.transpose(list(anchors.values()))
    axes.scatter(x, y, 45 if named else 8, "white", marker="s", edgecolors="black", linewidths=0.8, zorder=3)
    for name, (x, y, z) in anchors.items() if named else ():
        across, up = ((x, y) - low) / (high - low)
        axes.annotate(
            f"{name}\n{z:g} m high", (x, y), (0, -9 if up > 0.5 else 9), textcoords="offset points", fontsize=7.5,
            ha="left" if across < 0.2 else "right" if across > 0.8 else "center", va="top" if up > 0.5 else "bottom",
            bbox={"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1.5},
        )  # fmt: skip
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="x, m", ylabel="y, m", title=title)

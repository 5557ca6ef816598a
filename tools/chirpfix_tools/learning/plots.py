"""The plots of a report. `p_los` maps each method's name to its answers on rows that it did not learn from."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from chirpfix_tools.learning.table import Table
from chirpfix_tools.learning.validation import calibration, confusion

Answers = Mapping[str, np.ndarray]
CLASSES = ("NLOS", "LOS")
COLOURS = [colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]


def png(figure: Figure) -> bytes:
    figure.savefig(content := io.BytesIO(), format="png", dpi=90)
    return content.getvalue()


def roc_plot(los: np.ndarray, p_los: Answers) -> Figure:
    curves = {name: roc_curve(~los, -answers)[:2] for name, answers in p_los.items()}
    return line_plot(curves, "LOS taken for NLOS", "NLOS caught")


def calibration_plot(los: np.ndarray, p_los: Answers) -> Figure:
    curves = {name: calibration(los, answers)[:2] for name, answers in p_los.items()}
    figure = line_plot(curves, "p_los", "share that was LOS", marker=".")
    figure.axes[0].plot([0, 1], [0, 1], ":", color="grey")
    return figure


def line_plot(curves: Mapping[str, Sequence], x_label: str, y_label: str, marker: str = "") -> Figure:
    figure = Figure((7.5, 4.8), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.set_prop_cycle(color=COLOURS)
    for name, (x, y) in curves.items():
        axes.plot(x, y, label=name, marker=marker)
    figure.legend(loc="outside right upper", fontsize="small")
    return figure


def confusion_plot(los: np.ndarray, p_los: Answers) -> Figure:
    figure, panels = _panels(list(p_los), across=4)
    for axes, answers in zip(panels, p_los.values(), strict=True):
        counts = confusion(los, answers)
        axes.imshow(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), cmap="Blues", vmin=0, vmax=2)
        axes.set_xticks([0, 1], [f"said {name}" for name in CLASSES])
        axes.set_yticks([0, 1], CLASSES)
        for (was, said), count in np.ndenumerate(counts):
            axes.text(said, was, str(count), ha="center", va="center")
    return figure


def features_plot(table: Table) -> Figure:
    figure, panels = _panels(table.columns, across=3)
    for axes, values in zip(panels, table.features.T, strict=True):
        edges = np.histogram_bin_edges(values, 40, tuple(np.quantile(values, [0.005, 0.995])))
        for label, name in enumerate(CLASSES):
            axes.stairs(np.histogram(values[table.los == label], edges)[0], edges, fill=True, alpha=0.5, label=name)
        axes.set_yticks([])
    panels[0].legend()
    return figure


def _panels(titles: Sequence[str], across: int) -> tuple[Figure, list[Axes]]:
    across = min(across, len(titles))
    down = -(-len(titles) // across)
    figure = Figure((2.8 * across, 2.3 * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, index + 1, title=title) for index, title in enumerate(titles)]

"""Tables and plots of classification scores, for any study's page."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from mlwgpu.report.page import GREY, Section
from mlwgpu.report.plots import add_legend, short
from mlwgpu.study.metrics import ESTIMATES, Scores

HEADINGS = {"f1": "F1", "auc": "AUC", "hum": "HUM"}
_MOST_NAMED_CLASSES = 12


def _heading(name: str) -> str:
    return HEADINGS.get(name, name.capitalize())


def scores_frame(scores: Mapping[str, Scores], first_column: str = "Model") -> pd.DataFrame:
    rows = [[name, *(getattr(one, metric) for metric in ESTIMATES), one.confidence] for name, one in scores.items()]
    return pd.DataFrame(rows, columns=[first_column, *map(_heading, ESTIMATES), "Mean confidence"])


def per_class_frame(scores: Scores, classes: Sequence[object]) -> pd.DataFrame:
    frame = scores.per_class.rename(columns=_heading)
    frame.insert(0, "Class", [str(name) for name in classes])
    return frame


def draw_roc(axes: Axes, scores: Scores, classes: Sequence[object]) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    lines = [axes.plot(*curve, linewidth=1.5)[0] for curve in scores.roc]
    each = zip(lines, classes, scores.per_class["auc"], strict=True)
    labels: dict[Artist, str] = {
        line: f"{short(name)} (AUC {auc:.2f})" for line, name, auc in each if not np.isnan(auc)
    }
    if 0 < len(labels) <= _MOST_NAMED_CLASSES:
        add_legend(axes, labels, loc="lower right")
    axes.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(-0.01, 1), ylim=(0, 1.01))


def draw_confusion(axes: Axes, confusion: np.ndarray, classes: Sequence[object]) -> None:
    """Shaded by the share of each true class."""
    shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.set(xlabel="Predicted", ylabel="True")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if len(classes) > _MOST_NAMED_CLASSES:
        return
    names = [short(name, 16) for name in classes]
    slanted = sum(map(len, names)) > 30
    axes.set_xticks(range(len(names)), names, rotation=35 * slanted, ha="right" if slanted else "center")
    axes.set_yticks(range(len(names)), names)
    for (row, column), count in np.ndenumerate(confusion):
        colour = "white" if shares[row, column] > 0.55 else "black" if count else GREY
        axes.text(column, row, str(count), ha="center", va="center", color=colour)


def add_errors(section: Section, name: str, scores: Scores, classes: Sequence[object]) -> None:
    """One model's ROC curves and confusion matrix side by side, then its scores by class."""
    with section.figure(f"{name}: ROC curves, each class against the rest.") as figure:
        draw_roc(figure.subplots(), scores, classes)
    with section.figure(f"{name}: confusion matrix.") as figure:
        draw_confusion(figure.subplots(), scores.confusion, classes)
    section.table(per_class_frame(scores, classes), f"{name}: scores by class", folded=True)

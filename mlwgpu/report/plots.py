"""Small plots and labels that every study's page uses."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from mlwgpu.report.page import COLOURS
from mlwgpu.study.metrics import Estimate


def short(label: object, most: int = 28) -> str:
    """A label cut to fit a plot; tables show it whole."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(label))
    return text if len(text) <= most else text[: most - 1] + "…"


def add_legend(axes: Axes, labels: Mapping[Artist, str], **place: Any) -> None:
    legend = axes.legend(list(labels), ["label"] * len(labels), **place)
    for text, label in zip(legend.get_texts(), labels.values(), strict=True):
        text.set_text(label)  # given directly, a label that starts with "_" would be hidden


def draw_estimates(axes: Axes, estimates: Mapping[str, Estimate], reference: float | None = None) -> None:
    """A dot and an interval for each name, the first one in colour, and a dotted line at `reference`."""
    for row, (value, low, high) in enumerate(estimates.values()):
        colour = COLOURS[0] if row == 0 else "#5f6b76"
        axes.plot([low, high], [row, row], color=colour, linewidth=1.5)
        axes.plot(value, row, "o", color=colour)
    if reference is not None:
        axes.axvline(reference, color=COLOURS[1], linewidth=1, linestyle=":")
    axes.set_yticks(range(len(estimates)), [short(name) for name in estimates])
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    axes.grid(axis="x")


def draw_bars(axes: Axes, names: Sequence[object], values: Sequence[float], xlabel: str) -> None:
    """Horizontal bars, the first at the top."""
    axes.barh(range(len(names)), values, height=0.7)
    axes.set_yticks(range(len(names)), [short(name) for name in names])
    axes.set(xlabel=xlabel, ylim=(max(len(names), 1) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=3)
    axes.xaxis.set_major_formatter("{x:g}")

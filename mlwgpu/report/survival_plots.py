"""The plots of the survival study."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from scipy.cluster.hierarchy import leaves_list

from mlwgpu.report.page import COLOURS, GREY
from mlwgpu.report.plots import short
from mlwgpu.survival.links import Links
from mlwgpu.survival.validation import RiskGroup

_GROUP_COLOURS = {"high": COLOURS[1], "low": COLOURS[0]}
_MOST_ANNOTATED_MODULES = 14
_NAME_LENGTH = 40


def draw_survival(figure: Figure, groups: Mapping[str, RiskGroup], horizon: float, time_name: str) -> None:
    """Kaplan-Meier curves with their bands and censoring marks, above the numbers at risk."""
    axes, table = figure.subplots(2, sharex=True, height_ratios=[6, 1])
    end = max(group.curve.time[-1] for group in groups.values())
    ticks = np.asarray(MaxNLocator(8).tick_values(0, end))
    ticks = ticks[ticks <= end]
    for row, (name, group) in enumerate(groups.items()):
        curve, colour, censored = group.curve, _GROUP_COLOURS[name], np.unique(group.y["time"][~group.y["event"]])
        label = f"{name.capitalize()} risk: {len(group.y):,} patients, {group.y['event'].sum():,} events"
        axes.step(curve.time, curve.survival, where="post", color=colour, label=label)
        axes.fill_between(curve.time, curve.low, curve.high, step="post", color=colour, alpha=0.15, linewidth=0)
        axes.plot(censored, curve.at(censored), "|", color=colour, markersize=4, markeredgewidth=0.6)
        for time, count in zip(ticks, group.at_risk(ticks), strict=True):
            table.text(time, row, f"{count:,}", ha="center", va="center", color=colour)
    axes.axvline(horizon, color=GREY, linewidth=1, linestyle=":")
    axes.set(xlabel=short(time_name, 60), ylabel="Share without the event", xticks=ticks)
    axes.set(xlim=(-0.04 * end, 1.03 * end), ylim=(0, 1.02))
    axes.tick_params(labelbottom=True)
    axes.legend(loc="best")
    table.set_title("Number at risk", loc="left", fontsize=9)
    table.set_yticks(range(len(groups)), [name.capitalize() for name in groups])
    table.set_ylim(len(groups) - 0.5, -0.5)
    table.tick_params(length=0, labelbottom=False)
    table.spines[:].set_visible(False)


def _branches(linkage: np.ndarray, order: np.ndarray) -> list:
    """One ∩ for each merge. SciPy's dendrogram recurses, and a tree of genes is thousands of levels deep."""
    n = len(order)
    x, top = np.concatenate([order.argsort(), np.zeros(n - 1)]), np.concatenate([np.zeros(n), linkage[:, 2]])
    hang = 0.04 * np.ptp(linkage[:, 2])
    shapes = []
    for node, pair in enumerate(linkage[:, :2].astype(int), start=n):
        x[node] = x[pair].mean()
        left, right = ((x[child], top[child] if child >= n else top[node] - hang) for child in pair)
        shapes.append([left, (left[0], top[node]), (right[0], top[node]), right])
    return shapes


def draw_dendrogram(figure: Figure, linkage: np.ndarray, labellings: Mapping[str, np.ndarray]) -> None:
    """The genes' tree, over a band of module colours for each labelling. The last band has the modules' numbers."""
    tree, bands = figure.subplots(2, sharex=True, height_ratios=[5, 1])
    order = leaves_list(linkage)
    tree.add_collection(LineCollection(_branches(linkage, order), colors="#33414e", linewidths=0.4, rasterized=True))
    tree.autoscale_view()
    tree.set(ylabel="1 − topological overlap", xticks=[])
    tree.spines["bottom"].set_visible(False)
    palette = np.array([to_rgb(colour) for colour in COLOURS])
    rows = np.array([labels[order] for labels in labellings.values()])
    colours = np.where(rows[..., None] > 0, palette[(rows - 1) % len(palette)], 0.88)
    bands.imshow(colours, aspect="auto", interpolation="nearest")
    for module in range(1, min(rows[-1].max(), 30) + 1):
        places = np.flatnonzero(rows[-1] == module)
        bands.text(places[len(places) // 2], len(rows) - 1, str(module), ha="center", va="center", color="white")
    bands.set_yticks(range(len(rows)), list(labellings))
    bands.tick_params(length=0)
    bands.spines[:].set_visible(False)


def draw_links(figure: Figure, links: Links, features: Sequence[str], selected: Sequence[bool], max_p: float) -> None:
    axes, n_modules = figure.subplots(), links.r.shape[1]
    image = axes.imshow(links.r, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none")
    figure.colorbar(image, ax=axes, label="Pearson's r", ticks=[-1, 0, 1])
    axes.set_xticks(range(n_modules), [str(module + 1) for module in range(n_modules)])
    axes.set_xlabel("Module")
    _name_features(axes, features, selected)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), r in np.ndenumerate(links.r):
        text = (f"{r:.2f}" if n_modules <= _MOST_ANNOTATED_MODULES else "") + "*" * int(links.p[row, column] < max_p)
        axes.text(column, row, text, ha="center", va="center", fontsize=8, color="white" if abs(r) > 0.6 else "black")


def draw_hazard_ratios(axes: Axes, table: pd.DataFrame) -> None:
    """Rows of `ImageScreen.table_`. An interval that runs off the axis is cut there."""
    ratio, low, high = table[["hazard_ratio", "low", "high"]].clip(1e-3, 1e3).to_numpy().T
    colours, rows = np.where(table["selected"], COLOURS[0], GREY), np.arange(len(table))
    axes.hlines(rows, low, high, colors=list(colours))
    axes.scatter(ratio, rows, c=colours, zorder=3)
    axes.axvline(1, color=COLOURS[1], linewidth=1, linestyle=":")
    axes.set(xscale="log", xlabel="Hazard ratio per standard deviation", ylim=(len(table) - 0.5, -0.5))
    axes.set_xlim(min(low.min() / 1.2, 0.1), max(high.max() * 1.2, 10))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    _name_features(axes, list(table.index), list(table["selected"]))


def _name_features(axes: Axes, features: Sequence[str], selected: Sequence[bool]) -> None:
    axes.set_yticks(range(len(features)), [short(name, _NAME_LENGTH) for name in features])
    for label, chosen in zip(axes.get_yticklabels(), selected, strict=True):
        label.set_fontweight("bold" if chosen else "normal")

"""One self-contained HTML page, built from sections. All text is escaped, in figures too."""

import base64
import io
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from mlwgpu.study.metrics import Estimate

COLOURS = ("#0b6e99", "#d9730d", "#0f8b6d", "#b5446e", "#6940a5", "#b08a00", "#56a8d8", "#c4302b", "#5f6b76", "#7a5230")
GREY = "#9aa5b1"

_STYLE: Any = {
    "text.parse_math": False,  # a label such as $x$ stays text
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "mlwgpu",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": "#e4e8ec",
    "legend.frameon": False,
    "legend.fontsize": 8,
}


def format_value(value: Any) -> str:
    """Three decimals for ordinary numbers, and a dash for a missing one."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if pd.api.types.is_float(value):
        return f"{value:.1e}" if 0 < abs(value) < 0.0005 else f"{value:,.3f}"
    if pd.api.types.is_integer(value):
        return f"{value:,}"
    return str(value)


def _cell(value: Any) -> dict[str, Any]:
    if isinstance(value, Estimate):
        interval = "" if pd.isna(value.low) else f"{value.low:.3f} to {value.high:.3f}"
        return {"text": format_value(value.value), "interval": interval, "number": True}
    return {"text": format_value(value), "interval": "", "number": pd.api.types.is_number(value)}


@dataclass
class Section:
    """Blocks appear in the order in which they are added. Neighbouring narrow figures share a row."""

    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def text(self, paragraph: str) -> None:
        self.blocks.append({"kind": "text", "text": paragraph})

    def note(self, paragraph: str) -> None:
        """A caution that stands out."""
        self.blocks.append({"kind": "note", "text": paragraph})

    def facts(self, facts: Mapping[str, Any]) -> None:
        self.blocks.append({"kind": "facts", "facts": {name: format_value(value) for name, value in facts.items()}})

    def table(
        self, frame: pd.DataFrame, caption: str = "", highlight: Collection[int] = (), folded: bool = False
    ) -> None:
        """The frame's columns, without its index. An `Estimate` shows its interval.

        `highlight` holds row positions. A folded table opens when its caption is clicked.
        """
        rows = [[_cell(value) for value in row] for row in frame.itertuples(index=False, name=None)]
        columns = [
            {"text": str(name), "number": any(row[i]["number"] and row[i]["text"] != "–" for row in rows)}
            for i, name in enumerate(frame.columns)
        ]
        layout = {"caption": caption, "highlight": highlight, "folded": folded}
        self.blocks.append({"kind": "table", "columns": columns, "rows": rows, **layout})

    @contextmanager
    def figure(self, caption: str, size: tuple[float, float] = (4.6, 3.6)) -> Iterator[Figure]:
        """Yields a figure of `size` inches to draw on. A row holds about 10 inches."""
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = Figure(figsize=size, layout="constrained")
            yield figure
            svg = io.BytesIO()
            figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
        if not self.blocks or self.blocks[-1]["kind"] != "figures":
            self.blocks.append({"kind": "figures", "figures": []})
        image = {"caption": caption, "width": round(size[0] * 96), "data": base64.b64encode(svg.getvalue()).decode()}
        self.blocks[-1]["figures"].append(image)


@dataclass
class Page:
    """`answer` is the sentence that the report leads with; `cards` are the few figures shown under it."""

    title: str
    answer: str
    cards: Mapping[str, Any] = field(default_factory=dict)
    doubtful: bool = False  # the answer is a negative one, and is coloured so
    sections: list[Section] = field(default_factory=list)

    def section(self, title: str) -> Section:
        self.sections.append(Section(title))
        return self.sections[-1]

    def render(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("mlwgpu.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        cards = {name: _cell(value) for name, value in self.cards.items()}
        return templates.get_template("page.html").render(page=self, cards=cards)

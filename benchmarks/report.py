"""Results as JSON, tables and plots, and one run against another."""

import json
import platform
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import psutil
from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks.harness import Row
from mlwgpu.io.atomic import atomic_path

KEY = ("suite", "workload", "kind", "peer", "device", "threads")
UNPRINTED = ("suite", "device", "warm_s", "timed", "scores", "x", "status", "note")
FIRST = (*KEY, "trees", "seconds", "cold_s", "score", "few_score", "predict_s", "few_predict_s")
PACKAGES = ("mlwgpu", "numpy", "numba", "scikit-learn", "xgboost", "cupy", "cuml")


def _output_of(*command: str) -> str | None:
    with suppress(OSError, subprocess.CalledProcessError):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return None


def describe_machine() -> dict[str, Any]:
    processors = (line for line in (_output_of("lscpu") or "").splitlines() if line.startswith("Model name"))
    versions = {each.name: each.version for each in metadata.distributions() if each.name.startswith(PACKAGES)}
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "system": platform.platform(),
        "cpu": next(processors, platform.processor()).split(":")[-1].strip(),
        "cores": joblib.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "gpu": _output_of("nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"),
        "commit": _output_of("git", "-C", str(Path(__file__).parent), "describe", "--always", "--dirty"),
        "versions": {"python": platform.python_version(), **dict(sorted(versions.items()))},
    }


def save(results: dict[str, Any], path: Path) -> None:
    with atomic_path(path) as draft:
        draft.write_text(json.dumps(results, indent=1))


def load(path: Path) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        if {"rows", "size", "trees"} <= set(results := json.loads(path.read_text())):
            return results
    raise ValueError(f"{path} is not a results.json of these benchmarks.")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}" if abs(value) >= 0.1 else f"{value:.3g}"
    return "" if value is None else str(value)


def print_table(title: str, rows: list[Row], columns: list[str]) -> None:
    """Never narrowed to the terminal, which would cut figures short."""
    table = Table(*columns, title=title, title_justify="left", box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(_cell(row.get(column))) for column in columns))
    console = Console(width=400)
    with console.capture() as drawn:
        console.print(table)
    print("\n" + "\n".join(line.rstrip() for line in drawn.get().splitlines()))


def print_results(results: dict[str, Any]) -> None:
    machine = results["machine"]
    print(f"\n{machine['cpu']}, {machine['cores']} cores; GPU: {machine['gpu']}; size: {results['size']}")
    for suite in dict.fromkeys(row["suite"] for row in results["rows"]):
        rows = [row | {"remark": remark(row)} for row in results["rows"] if row["suite"] == suite]
        filled = [name for row in rows for name, value in row.items() if value not in (None, "")]
        columns = [name for name in dict.fromkeys([*FIRST, *filled]) if name in filled and name not in UNPRINTED]
        title = f"{suite}, on {' and '.join(dict.fromkeys(row['device'] for row in rows))}"
        print_table(title, rows, sorted(columns, key=lambda name: name == "remark"))
    if results["targets"]:
        print_table("targets", results["targets"], list(results["targets"][0]))


def remark(row: Row) -> str:
    note = row.get("note", "").partition("\n")[0][:150]
    return note if row["status"] == "ok" else f"{row['status']}: {note}"


def plot(rows: list[Row], folder: Path) -> None:
    """For each suite, a point for each case's time and peer; for `growth`, curves of time and memory."""
    from matplotlib.figure import Figure

    timed = [row for row in rows if row.get("seconds")]
    for suite in dict.fromkeys(row["suite"] for row in timed):
        figure, own = Figure(layout="constrained"), [row for row in timed if row["suite"] == suite]
        curves = [row for row in own if "x" in row]
        _plot_growth(figure, curves) if curves else _plot_times(figure, own)
        figure.suptitle(suite)
        with atomic_path(folder / f"{suite}.png") as draft:
            figure.savefig(draft, dpi=120)


def _series(row: Row) -> str:
    return f"{row['peer']}, " + ("GPU" if row["device"] == "cuda" else f"{row['threads']} thread(s)")


def _plot_times(figure: Any, rows: list[Row]) -> None:
    axes, names = figure.subplots(), [f"{row['workload']} {row['kind']}".replace("$", r"\$") for row in rows]
    for series in dict.fromkeys(map(_series, rows)):
        points = [(row["seconds"], name) for row, name in zip(rows, names, strict=True) if _series(row) == series]
        axes.scatter(*zip(*points, strict=True), label=series, zorder=2)
    axes.set(xscale="log", xlabel="seconds (less is better)")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=3)
    figure.set_size_inches(8, 2 + 0.25 * len(set(names)))


def _plot_growth(figure: Any, rows: list[Row]) -> None:
    workloads = list(dict.fromkeys(row["workload"] for row in rows))
    for workload, panels in zip(workloads, figure.subplots(2, len(workloads), squeeze=False).T, strict=True):
        for series in dict.fromkeys(map(_series, rows)):
            curve = [row for row in rows if (row["workload"], _series(row)) == (workload, series)]
            for axes, name in zip(panels, ("seconds", "added_mb"), strict=True):
                axes.plot([row["x"] for row in curve], [row[name] for row in curve], "o-", label=series)
        panels[0].set(xscale="log", yscale="log", ylabel="seconds")
        for axes in panels:
            axes.tick_params(axis="x", which="minor", labelbottom=False)
        panels[1].set(xscale="log", xlabel=workload, ylabel="MB added")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.set_size_inches(max(6, 3 * len(workloads)), 6)


def compare(before: dict[str, Any], after: dict[str, Any]) -> list[Row]:
    """The cases that both runs timed. A speed-up above 1 means that the second is faster."""
    if (before["size"], before["trees"]) != (after["size"], after["trees"]):
        raise ValueError("The two runs differ in --size or --trees, so their figures cannot be compared.")
    earlier, rows = {tuple(row[name] for name in KEY): row for row in before["rows"]}, []
    for new in after["rows"]:
        old = earlier.get(tuple(new[name] for name in KEY), {})
        if old.get("seconds") and new.get("seconds"):
            row = {name: new[name] for name in KEY} | {"speed_up": old["seconds"] / new["seconds"]}
            for name in ("seconds", "score", "added_mb"):
                row |= {f"{name} A": old.get(name), f"{name} B": new.get(name)}
            rows.append(row)
    if not rows:
        raise ValueError("The two runs have no timed case in common: check their suites, devices and threads.")
    return rows

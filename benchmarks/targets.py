"""What we aim for, and whether a run meets it. The GPU's times are for an H100, and the CPU's for 2 cores."""

from collections.abc import Callable, Iterator
from statistics import fmean
from typing import NamedTuple

from benchmarks.harness import OURS, Row

Measure = Callable[[Row, list[Row]], float | None]  # of one of our rows, and all rows of its workload

FIVE = ("scan", "scan-large", "tall", "wide", "classes")
H100_SECONDS = {"random": (0.039, 0.049, 0.079, 0.010, 0.030), "completely_random": (0.015, 0.030, 0.079, 0.004, 0.012)}
UCR = ("ArrowHead", "GunPoint", "ItalyPowerDemand")
IMAGES = ("mnist5k", "orl", "orl-tuned")
OMICS = ("brca-methylation", "brca-expression", "gbm-methylation")


class Target(NamedTuple):
    suite: str
    title: str
    measure: Measure
    sign: str
    bound: float
    workloads: tuple[str, ...] = ()  # all, if empty
    kind: str | None = None
    device: str | None = None
    mean: bool = False  # over the workloads, which must all have run


def figure(name: str) -> Measure:
    return lambda row, _: row.get(name)


def beside(names: tuple[str, ...], peers: tuple[str, ...], compare: Callable, kind: str | None = None) -> Measure:
    """The worst comparison with any of the peers, on the first of the figures that the peer has."""

    def measure(row: Row, rows: list[Row]) -> float | None:
        found = []
        for other in rows:
            if other["peer"] in peers and (other["kind"], other["threads"]) == (kind or row["kind"], row["threads"]):
                name = next((name for name in names if other.get(name) is not None), names[0])
                found += [compare(row[name], other[name])] if None not in (row.get(name), other.get(name)) else []
        return min(found, default=None)

    return measure


def times_faster(*peers: str, names: tuple[str, ...] = ("seconds",)) -> Measure:
    return beside(names, peers, lambda ours, theirs: theirs / ours)


def score_gain(kind: str | None = None) -> Measure:
    return beside(("score", "few_score"), ("sklearn",), lambda ours, theirs: ours - theirs, kind)


def second_thread(row: Row, rows: list[Row]) -> float | None:
    one = [other for other in rows if (other["peer"], other["kind"], other["threads"]) == (OURS, row["kind"], 1)]
    seconds = [each.get("seconds") or 0.0 for each in (*one, row)]
    return seconds[0] / seconds[1] if one and row["threads"] == 2 and all(seconds) else None


def _of_limit(row: Row, _: list[Row]) -> float | None:
    return row["added_mb"] / row["limit_mb"] if row.get("limit_mb") else None


def _predicts_faster(suite: str, title: str, *names: str) -> Target:
    faster = times_faster("intelex", "sklearn", names=names)
    return Target(suite, f"{title}, times intelex or scikit-learn", faster, ">=", 2, device="cpu")


TARGETS = [
    *(
        Target("forests", "fit, s", figure("seconds"), "<=", bound, (name,), kind, "cuda")
        for kind, bounds in H100_SECONDS.items()
        for name, bound in zip(FIVE, bounds, strict=True)
    ),
    Target("forests", "fit, times cuML", times_faster("cuml"), ">=", 50, FIVE, device="cuda"),
    Target("forests", "fit, times intelex", times_faster("intelex"), ">=", 5, FIVE, device="cpu"),
    Target("forests", "fit, times intelex", times_faster("intelex"), ">=", 3, ("regression",), device="cpu"),
    Target("forests", "2 threads, times 1", second_thread, ">=", 1.8, FIVE, device="cpu"),
    _predicts_faster("forests", "prediction", "predict_s", "few_predict_s"),
    Target("forests", "bytes a node, without impure leaves", figure("node_bytes"), "<=", 8),
    _predicts_faster("predict", "100 rows", "rows_100_ms"),
    _predicts_faster("predict", "all rows", "seconds"),
    Target("predict", "one row, ms", figure("one_row_ms"), "<=", 0.5, device="cpu"),
    Target("model", "fit, s", figure("seconds"), "<=", 0.3, ("default",), device="cuda"),
    Target("model", "saving, s", figure("save_s"), "<=", 1, ("default",)),
    Target("model", "loading, s", figure("load_s"), "<=", 1, ("default",)),
    Target("model", "import and first fit, s", figure("seconds"), "<=", 4, ("first-fit",)),
    Target("model", "fit, times scikit-learn", times_faster("sklearn"), ">=", 15, ("published",), device="cpu"),
    Target("model", "fit, s", figure("seconds"), "<=", 3600, ("200k-rows",)),
    Target("model", "one layer, s", figure("seconds"), "<=", 6, ("large-layer",), device="cuda"),
    Target("model", "GPU memory, MB", figure("added_mb"), "<=", 40_000, ("large-layer",), device="cuda"),
    Target("growth", "peak memory, share of the limit", _of_limit, "<=", 1, ("memory",)),
    Target("accuracy", "accuracy", figure("score"), ">=", 0.885, UCR, "model", mean=True),
    Target("accuracy", "accuracy", figure("score"), ">=", 0.96, ("letter",), "cascade"),
    Target("accuracy", "accuracy less a random forest's", score_gain("random"), ">=", -0.01, OMICS, "model", mean=True),
    Target("accuracy", "accuracy less scikit-learn's", score_gain(), ">=", -0.01, ("letter", "adult", "brca")),
    Target("accuracy", "error over scikit-learn's", beside(("rmse",), ("sklearn",), lambda a, b: a / b), "<=", 1.03),
    Target("accuracy", "accuracy", figure("score"), ">=", 0.97, IMAGES, "model"),
    Target("accuracy", "fit, s", figure("seconds"), "<=", 600, IMAGES, "model", "cpu"),
    Target("accuracy", "peak memory, MB", figure("host_mb"), "<=", 4_000, IMAGES, "model", "cpu"),
]


def _values(target: Target, rows: list[Row]) -> Iterator[tuple[str, float]]:
    """A run that was cut short misses its own targets, rather than dropping out of the table."""
    rows, seen = [row for row in rows if row["suite"] == target.suite], set()
    for row in sorted(rows, key=lambda row: -row["threads"]):
        name = f"{row['workload']} {row['kind']}".strip()
        wanted = {"peer": OURS, "kind": target.kind, "device": target.device}
        if any(value not in (None, row[key]) for key, value in wanted.items()) or name in seen:
            continue
        if row["workload"] in (target.workloads or [row["workload"]]):
            value = target.measure(row, [other for other in rows if other["workload"] == row["workload"]])
            if value is None and row["status"] in ("failed", "timeout") and target.workloads:
                value = float("nan")
            if value is not None:
                seen.add(name)
                yield name, value


def check(rows: list[Row], tiny: bool = False) -> Iterator[Row]:
    """A verdict on each target that the rows have the figures for."""
    for target in TARGETS:
        values = list(_values(target, rows))
        if target.mean:
            complete = len(values) == len(target.workloads)
            values = [(f"mean of {', '.join(target.workloads)}", fmean(v for _, v in values))] if complete else []
        for name, value in values:
            met = value <= target.bound if target.sign == "<=" else value >= target.bound
            yield {
                "suite": target.suite,
                "case": name,
                "figure": target.title,
                "value": value if value == value else None,
                "target": f"{target.sign} {target.bound:g}",
                "verdict": "not judged" if tiny else "met" if met else "MISSED",
            }

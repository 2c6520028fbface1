import json
import os

import pandas as pd
import pytest

from benchmarks import profiling
from benchmarks.__main__ import SUITES, main
from benchmarks.synthetic import clusters


@pytest.fixture(scope="module")
def tiny_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("tiny")
    code = main(["all", "--size", "tiny", "--threads", "1", "2", "--out", str(out)])
    return code, out, json.loads((out / "results.json").read_text())


def test_every_suite_runs_at_the_tiny_size(tiny_run):
    code, out, results = tiny_run
    may_skip = [row for row in results["rows"] if row["suite"] == "accuracy" and not os.environ.get("MLWGPU_DATA")]
    may_skip += [row for row in results["rows"] if row["device"] == "cuda"]
    assert [row for row in results["rows"] if row["status"] != "ok" and row not in may_skip] == []
    assert code == 0
    assert all(row["seconds"] > 0 for row in results["rows"] if row["status"] == "ok")
    assert {path.stem for path in out.glob("*.png")} == set(SUITES) - {"file"}
    assert {"python", "numpy", "numba", "scikit-learn"} <= set(results["machine"]["versions"])
    assert {target["verdict"] for target in results["targets"]} == {"not judged"}


def test_figures_that_must_agree_do(tiny_run):
    rows = pd.DataFrame(tiny_run[2]["rows"]).query("status == 'ok'")
    values = rows.query("suite == 'weights'").groupby(["workload", "kind"])["value"]
    assert (values.max() - values.min()).max() < 1e-6  # ours are rounded to fixed point
    assert rows.query("workload == 'memory'")["score"].nunique() == 1
    ours = rows.query("suite == 'forests' and peer == 'mlwgpu'")
    assert (ours.groupby(["workload", "kind"])["score"].nunique() == 1).all()  # on any number of threads


def test_compare_gives_the_speed_up(tiny_run, tmp_path, capsys):
    _, out, results = tiny_run
    faster = results | {"rows": [results["rows"][0] | {"seconds": results["rows"][0]["seconds"] / 7}]}
    (tmp_path / "b.json").write_text(json.dumps(faster))
    capsys.readouterr()
    assert main(["compare", str(out / "results.json"), str(tmp_path / "b.json")]) == 0
    heading, line = (line.split() for line in capsys.readouterr().out.splitlines()[-2:])
    assert line[heading.index("speed_up")] == "7"


@pytest.fixture
def table(tmp_path):
    X, y, _, _ = clusters(90, 8, 3, 3.0)
    frame = pd.DataFrame(X).add_prefix("gene").assign(kind=[f"type {label}" for label in y])
    frame.rename(index="sample{}".format).to_csv(tmp_path / "table.csv", sep=";", index_label="id")
    return str(tmp_path / "table.csv")


def test_a_users_table_is_learned(table, tmp_path):
    assert main(["file", table, "--target", "kind", "--size", "tiny", "--peers", "mlwgpu", "--out", str(tmp_path)]) == 0
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert [row["kind"] for row in rows] == ["random", "completely_random", "cascade", "model"]
    assert min(row["score"] for row in rows) > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("forests --workloads huge", "no workload 'huge' here. Choose from: scan,"),
        ("growth --peers sklearn", "None of these cases"),
        ("forests --threads 0", "at least 1"),
        ("file TABLE --target gene0", "add --regression"),
        ("file TABLE --target knd", "knd"),
        ("compare TABLE TABLE", "is not a results.json"),
    ],
)
def test_a_mistake_is_named(arguments, message, table, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([table if word == "TABLE" else word for word in arguments.split()])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("tool", "workload", "file", "text"),
    [("stages", "model", "model-random.trace.json", "HUM"), ("cprofile", "scan", "scan-random.pstats", "tottime")],
)
def test_a_profile_is_printed_and_saved(tool, workload, file, text, tmp_path, capsys):
    assert profiling.main([tool, workload, "--size", "tiny", "--out", str(tmp_path)]) == 0
    assert text in capsys.readouterr().out
    assert (tmp_path / file).stat().st_size > 0


@pytest.mark.parametrize("tool", profiling.OUTSIDE)
def test_an_outside_profiler_is_handed_the_same_fit(tool, tmp_path, monkeypatch, capfd):
    (tmp_path / tool).write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / tool).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert profiling.main([tool, "tall", "--trees", "8", "--out", str(tmp_path)]) == 0
    assert "-m benchmarks.profiling bare tall --trees 8" in capfd.readouterr().out

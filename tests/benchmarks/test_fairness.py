"""The figures mean what they say: inputs, baselines and verdicts."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

import mlwgpu
from benchmarks import peers, plain, targets
from benchmarks.harness import Case, Options, Skip, Trial
from benchmarks.suites.forests import whole_forest_seconds
from benchmarks.synthetic import WORKLOADS, clusters, copy_windows
from mlwgpu.device import CPU


def test_the_scan_workload_has_the_papers_windows():
    X = WORKLOADS["scan"].make().X
    windows = copy_windows(X, 100)
    assert windows.shape == (59_286, 100)
    assert np.array_equal(windows, np.lib.stride_tricks.sliding_window_view(X, 100, axis=1).reshape(-1, 100))


def test_a_peers_fixed_cost_is_charged_once():
    assert whole_forest_seconds({2: 5 + 2 * 0.1, 12: 5 + 12 * 0.1}, 100) == pytest.approx(5 + 100 * 0.1)


def test_windows_are_scored_against_their_samples_label():
    assert peers.score(np.eye(2)[[0, 0, 1, 1, 1, 1]], np.array([0, 1])) == pytest.approx(5 / 6)
    y, guess = np.random.default_rng(0).normal(size=(2, 20))
    assert peers.score(guess, y) == pytest.approx(r2_score(y, guess))


def test_intelex_counts_only_when_it_runs_its_own_code():
    pytest.importorskip("sklearnex")
    X, y, _, _ = clusters(60, 5, 2, 1.0)
    trial = Trial(Case("w", "k", print, "intelex"), Options(), CPU, 1, print)
    for kind in peers.KINDS:
        peers.fit(peers.build(trial, kind, 3, X, y), X, y)
    X[0, 0] = np.nan
    with pytest.raises(Skip, match="falls back"):
        peers.fit(peers.build(trial, "random", 3, X, y), X, y)


def test_the_plain_model_weighs_and_learns_as_ours_does():
    X, y, X_test, y_test = clusters(60, 12, 3, 2.0)
    theirs = plain.PlainModel(9, 1, 0).fit(X, y)
    ours = mlwgpu.MLWGCForestClassifier(n_trees=9, voting="published", random_state=0).fit(X, y)
    assert [window for window, _, _ in theirs.scanners] == ours.windows_
    assert theirs.beta == pytest.approx(ours.beta_, abs=0.03)  # the trees differ
    proba = theirs.predict_proba(X_test)
    assert min(peers.score(proba, y_test), ours.score(X_test, y_test)) > 0.85
    guesses = np.random.default_rng(0).multinomial(4, [1 / 3] * 3, size=len(y)) / 4  # many ties
    assert plain.hum(y, guesses) == pytest.approx(mlwgpu.hum_score(y, guesses))


def row(peer="mlwgpu", workload="tall", suite="forests", kind="random", device="cpu", threads=2, **figures):
    return {"status": "ok"} | {name: value for name, value in locals().items() if name != "figures"} | figures


def verdicts(*rows, **options):
    return {each["figure"]: (each["value"], each["verdict"]) for each in targets.check(list(rows), **options)}


def test_cpu_targets_compare_like_with_like():
    rows = [
        row(seconds=2.0, predict_s=9.0, few_predict_s=1.0),
        row(seconds=3.0, threads=1),
        row("intelex", seconds=12.0, few_predict_s=4.0),
        row("intelex", seconds=1.0, kind="completely_random"),
        row("sklearn", seconds=50.0, few_predict_s=1.5),
    ]
    assert verdicts(*rows) == {
        "fit, times intelex": (6.0, "met"),
        "2 threads, times 1": (1.5, "MISSED"),
        "prediction, times intelex or scikit-learn": (1.5, "MISSED"),
    }
    assert {verdict for _, verdict in verdicts(*rows, tiny=True).values()} == {"not judged"}


def test_gpu_times_are_judged_and_a_timeout_is_a_miss():
    assert verdicts(row(device="cuda", seconds=0.07)) == {"fit, s": (0.07, "met")}
    assert verdicts(row(device="cuda", status="timeout"))["fit, s"] == (None, "MISSED")


def test_a_mean_is_judged_only_on_all_of_its_sets():
    scores = zip(targets.UCR, (0.7, 0.95, 0.99), strict=True)
    rows = [row(suite="accuracy", workload=name, kind="model", score=score) for name, score in scores]
    assert verdicts(*rows) == {"accuracy": (pytest.approx(0.88), "MISSED")}
    assert verdicts(*rows[1:]) == {}

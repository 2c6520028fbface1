import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlwgpu
from mlwgpu.sparse import MODEL_NAMES, make_model
from tests.cli.commands import run

STUDY = ["--data", "rna=rna.csv", "--target", "tissue", "--trees", 6, "--budget", 8, "--jobs", 1, "--quiet"]
STEPS = ["--smote", "--noise", 0.1, "--top-k", 6]


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tumour = np.arange(60) % 3 > 0
    values = np.random.default_rng(0).normal(size=(60, 30)).round(3)
    values[:, :2] += 3 * tumour[:, None]
    table = pd.DataFrame(values, pd.Index([f"s{number}" for number in range(60)], name="sample")).add_prefix("gene")
    table["tissue"] = np.where(tumour, "malignant", "benign")
    table.to_csv("rna.csv")
    return table


def test_evaluate_reports_every_model_beside_the_forests():
    models = ["--models", ",".join(MODEL_NAMES), *STEPS, "--repeats", 2]
    assert run("evaluate", *STUDY, *models, "--folds", 2, "--out", "study") == 0
    scores, features = json.loads(Path("study/metrics.json").read_text())["models"], pd.read_csv("study/features.csv")
    assert "mlwgpu" in scores
    for name in MODEL_NAMES:
        assert scores[name]["accuracy"] > 0.8
        assert {"precision", "recall", "specificity", "auc"} <= set(scores[name]["per_class"]["benign"])
        chosen = features[features["model"] == name].set_index("feature")["times_selected"]
        assert chosen[["gene0", "gene1"]].min() >= 3
        assert chosen.sum() <= 4 * 6
    assert Path("study/report.html").read_text(encoding="utf-8").count("ROC curves, each class") > len(MODEL_NAMES)


@pytest.mark.parametrize("name", ["hlr", "ann"])
def test_fit_saves_a_model_that_predict_reads(name, table):
    assert run("fit", *STUDY, "--model", name, *STEPS, "--out", "model.mlw") == 0
    table.drop(columns="tissue").iloc[:, ::-1].to_csv("new.csv")
    assert run("predict", "model.mlw", "--data", "new.csv", "--out", "predictions.csv") == 0
    direct = make_model(name, smote=True, noise=0.1, top_k=6, random_state=0).fit(table.iloc[:, :-1], table["tissue"])
    predicted = pd.read_csv("predictions.csv", index_col=0).loc[table.index, "p_malignant"]
    assert predicted.tolist() == pytest.approx(direct.predict_proba(table.iloc[:, :-1])[:, 1], abs=0.01)


def test_a_sparse_model_votes_in_the_deep_forest(table):
    assert run("fit", *STUDY, "--voters", "hlr,ridge", "--smote", "--out", "model.mlw") == 0
    model = mlwgpu.load("model.mlw")
    forest = model.models_["rna"].estimator_
    assert dict(zip(forest.voter_names_, forest.voter_weights_, strict=True))["hlr"] > 0.05
    assert np.mean(model.predict({"rna": table.iloc[:, :-1]}) == table["tissue"]) > 0.9

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlwgpu
from tests.cli.commands import run
from tests.omics.cohorts import make_cohort

DATA = ["--data", "rna=rna.csv", "--data", "meth=meth.tsv.gz"]
LABELS = ["--labels", "labels.csv", "--target", "subtype"]
SMALL = ["--trees", 6, "--budget", 8, "--quiet"]
LAYERS, Y = make_cohort(classes=("=1+1", "<b>x</b>", "plain"))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LAYERS["rna"].to_csv("rna.csv")
    LAYERS["meth"].iloc[5:].T.to_csv("meth.tsv.gz", sep="\t")
    Y.to_frame().assign(part=["train"] * 40 + ["test"] * 20, age=range(60)).iloc[::-1].to_csv("labels.csv")


def figures(folder="study"):
    return json.loads(Path(folder, "metrics.json").read_text(encoding="utf-8"))


def test_evaluate_writes_the_four_files_and_they_agree(capsys):
    rna = LAYERS["rna"].copy()
    rna.iloc[:40, 30] = rna.iloc[7, 10:] = np.nan
    rna.to_csv("rna.csv")
    assert run("evaluate", *DATA, *LABELS, *SMALL, "--folds", 2, "--out", "study", "--profile") == 0
    assert sorted(os.listdir("study")) == ["features.csv", "metrics.json", "predictions.csv", "report.html"]
    found, predictions, printed = figures(), pd.read_csv("study/predictions.csv"), capsys.readouterr()
    assert list(found["models"]) == [
        "mlwgpu",
        "published",
        "svm",
        "knn",
        "logistic_regression",
        "random_forest",
        "majority",
    ]
    assert found["models"]["mlwgpu"]["accuracy"] == pytest.approx((predictions.label == predictions.predicted).mean())
    assert found["models"]["mlwgpu"]["accuracy"] > 0.8
    assert set(predictions.label) == {"'=1+1", "<b>x</b>", "plain"}
    assert [entry["names"] for entry in found["reading"]["dropped"]] == [["rna_30"], ["P007"]]
    assert found["answer"] in printed.out
    assert "selection" in printed.err


def test_escape_codes_and_markup_in_users_text_reach_the_terminal_as_text(capsys):
    odd, shown = "\x1b]0;t\x07\x9b2J\u202e[/b]:x:", r"\x1b]0;t\x07\x9b2J\u202e[/b]:x:"
    Y.to_frame(odd).replace("plain", odd).to_csv("labels.csv")
    LAYERS["rna"].assign(note="text").to_csv(f"{odd[:6]}.csv")
    Path("sets.gmt").write_text(f"{odd}\t\ta\tb\n", encoding="utf-8")
    Path("list.txt").write_text(f"a\n{odd}\n", encoding="utf-8")
    Path("all.txt").write_text("a\nb\nc\n")
    study = ["--data", f"{odd[:6]}.csv", *DATA[2:], "--labels", "labels.csv", "--target", odd, *SMALL]
    for arguments in (
        ["evaluate", *study, "--folds", 2, "--profile", "--out", "study"],
        ["enrich", "list.txt", "--pathways", "sets.gmt", "--universe", "all.txt", "--out", "sets.csv"],
        ["predict", odd, *DATA, "--out", "new.csv"],
    ):
        assert run(*arguments) == (arguments[0] == "predict")
        printed = "".join(capsys.readouterr())
        assert shown in printed
        assert printed.replace("\n", "").isprintable()


def test_a_target_and_split_inside_the_data_are_never_features():
    inside = LAYERS["cnv"].assign(label=pd.factorize(Y)[0], part=["train"] * 40 + ["test"] * 20)
    inside.to_csv("all.csv")
    assert run("evaluate", "--data", "all.csv", "--target", "label", "--split", "part", *SMALL, "--out", "study") == 0
    assert set(pd.read_csv("study/features.csv").feature) == set(LAYERS["cnv"])
    assert figures()["tested"] == 20
    assert "no better than the commonest class" in Path("study/report.html").read_text(encoding="utf-8")


def test_the_paper_protocol_is_ten_by_ten_and_the_sweep_is_reported(monkeypatch):
    asked = {}

    def note_and_stop(model, *_, **design):
        asked.update(design, inner=model.inner_folds)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("mlwgpu.omics.evaluate", note_and_stop)
        assert run("evaluate", *DATA, *LABELS, "--protocol", "paper", "--out", "study") == 130
    assert (asked["folds"], asked["inner"]) == (10, 10)
    assert run("evaluate", *DATA[:2], *LABELS, *SMALL, "--split", "part", "--sweep", "3/9, 12", "--out", "study") == 0
    assert [(row["scan_trees"], row["cascade_trees"]) for row in figures()["tree_sweep"]] == [(3, 9), (12, 12)]


def test_sparse_models_join_the_report_the_vote_and_fit():
    pytest.importorskip("skglm")
    options = [*DATA[:2], *LABELS, *SMALL, "--split", "part", "--top-k", 4]
    assert run("evaluate", *options, "--models", "SVM,logistic", "--voters", "logistic", "--out", "study") == 0
    assert figures()["models"]["logistic"]["accuracy"] > 0.6
    assert "logistic" in figures()["weights"]["rna"]["voters"]
    chosen = pd.read_csv("study/features.csv").query("model == 'logistic'").feature
    assert len(chosen) == 4
    assert run("fit", *options, "--model", "logistic", "--out", "model.mlw") == 0
    assert run("predict", "model.mlw", "--data", "rna.csv", "--out", "new.csv") == 0
    assert list(pd.read_csv("new.csv").predicted[40:]) == list(pd.read_csv("study/predictions.csv").logistic)


def test_fit_then_predict_matches_columns_by_name_and_bears_a_missing_modality(capsys):
    assert run("fit", *DATA, *LABELS, *SMALL, "--out", "model.mlw") == 0
    new, _ = make_cohort(n=9, seed=1)
    new["rna"].iloc[:, ::-1].T.to_csv("new_rna.csv", sep=";", decimal=",")
    new["meth"].iloc[:4].to_csv("new_meth.csv")
    assert (
        run("predict", "model.mlw", "--data", "RNA=new_rna.csv", "--data", "meth=new_meth.csv", "--out", "p.csv") == 0
    )
    expected = mlwgpu.load("model.mlw").predict_proba({"rna": new["rna"], "meth": new["meth"].iloc[:4]})
    written = pd.read_csv("p.csv")
    assert written.filter(like="p_").to_numpy() == pytest.approx(expected)
    assert list(written.modalities) == ["rna meth"] * 4 + ["rna"] * 5

    new["rna"].drop(columns="rna_1").to_csv("new_rna.csv")
    assert run("predict", "model.mlw", "--data", "rna=new_rna.csv", "--out", "p.csv") == 1
    assert "'rna_1'" in capsys.readouterr().err
    pd.testing.assert_frame_equal(pd.read_csv("p.csv"), written)


def test_predict_reads_new_files_as_fit_did():
    zeroed = LAYERS["rna"].where(LAYERS["rna"] > 0)
    zeroed.to_csv("rna.csv", na_rep="NA")
    assert run("fit", *DATA[:2], *LABELS, *SMALL, "--zero", "NA", "--out", "model.mlw") == 0
    assert run("predict", "model.mlw", "--data", "rna.csv", "--out", "p.csv") == 0
    expected = mlwgpu.load("model.mlw").predict_proba(zeroed.fillna(0))
    assert pd.read_csv("p.csv").filter(like="p_").to_numpy() == pytest.approx(expected)


def test_predict_serves_estimators_saved_from_python():
    X = LAYERS["rna"]
    for model, y in ((mlwgpu.RandomForestClassifier(5), Y == "plain"), (mlwgpu.RandomForestRegressor(5), X.rna_0)):
        model.fit(X.iloc[:, ::-2], y).save("model.mlw")
        assert run("predict", "model.mlw", "--data", "rna.csv", "--out", "p.csv") == 0
        assert list(pd.read_csv("p.csv").predicted) == pytest.approx(list(model.predict(X.iloc[:, ::-2])))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*DATA, "--labels", "others.csv", "--target", "subtype"], "No sample ids match"),
        ([*DATA, "--labels", "labels.csv", "--target", "subtyp"], "'subtype'"),
        ([*DATA, "--labels", "labels.csv"], "--target"),
        ([*DATA, *LABELS, "--folds", 21], "'plain' has 20"),
        ([*DATA, *LABELS, "--split", "part", "--repeats", 2], "does not go with"),
        (["--data", "nowhere.csv", *LABELS], "nowhere.csv"),
        ([*DATA, *LABELS, "--models", "hrl"], "hlr"),
        ([*DATA, "--labels", "labels.csv", "--target", "age"], "looks like a measurement"),
        ([*DATA, *LABELS, "--smote"], "--models"),
        ([*DATA, *LABELS, "--sweep", "10-20"], "'10-20'"),
        ([*DATA, *LABELS, "--budget", "lots"], "'lots'"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_earlier_output_alone(arguments, message, capsys):
    Y.rename(lambda name: "other" + name).to_csv("others.csv")
    Path("study").mkdir()
    Path("study/report.html").write_text("earlier")
    assert run("evaluate", *arguments, "--out", "study") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert {file.name: file.read_text() for file in Path("study").iterdir()} == {"report.html": "earlier"}


def test_an_output_never_replaces_an_input(capsys):
    before = Path("rna.csv").read_bytes()
    assert run("fit", *DATA, *LABELS, "--out", "./rna.csv") == 1
    assert "also an input" in capsys.readouterr().err
    assert Path("rna.csv").read_bytes() == before


@pytest.mark.parametrize(
    "arguments",
    [
        "--data gct/Leukemia_hgu95av2.gct --labels gct/Leukemia.cls",
        "--data xena/KIRC_miRNA_HiSeq_gene --labels xena/KIRC_clinicalMatrix --target gender --zero NA",
    ],
)
def test_files_as_downloaded_give_a_report(arguments, data_dir):
    words = [data_dir / "formats" / word if "/" in word else word for word in arguments.split()]
    assert run("evaluate", *words, *SMALL, "--folds", 2, "--out", "study") == 0
    assert len(figures()["classes"]) == 2


def test_a_spelling_given_to_predict_adds_to_the_models_own():
    LAYERS["rna"].mask(LAYERS["rna"] > 2, -999).to_csv("rna.csv")
    assert run("fit", *DATA[:2], *LABELS, *SMALL, "--missing=-999", "--jobs", 1, "--out", "model.mlw") == 0
    assert run("predict", "model.mlw", "--data", "rna.csv", "--missing", "lost", "--jobs", 1, "--out", "p.csv") == 0
    model = mlwgpu.load("model.mlw")
    expected = model.predict_proba(LAYERS["rna"].mask(LAYERS["rna"] > 2))
    assert pd.read_csv("p.csv").filter(like="p_").to_numpy() == pytest.approx(expected)
    forest = model.models_["rna"].estimator_
    assert (forest.device, forest.n_jobs) == ("auto", -1)


def test_a_clinical_tables_categories_are_learnt_from_and_predicted_from(capsys):
    table = pd.DataFrame({"site": Y.map({"=1+1": "Lung", "<b>x</b>": "Liver", "plain": "Skin"}), "age": range(60)})
    table.to_csv("clinic.csv")
    assert run("fit", "--data", "clinic.csv", *LABELS, *SMALL, "--out", "model.mlw") == 0
    assert "'site' became a column of 0 and 1" in capsys.readouterr().err
    Path("new.csv").write_text("id,age,site\nnew,30,skin\n")
    assert run("predict", "model.mlw", "--data", "new.csv", "--out", "p.csv") == 0
    assert list(pd.read_csv("p.csv").predicted) == ["plain"]


def test_predict_gives_a_models_own_answer_where_that_is_not_its_likeliest_class():
    from mlwgpu.hierarchy import HierarchicalClassifier

    X, y = pd.DataFrame({"x": np.zeros(100)}).rename(index="s{}".format), np.repeat(["a", "b", "c"], [31, 29, 40])
    base = mlwgpu.RandomForestClassifier(20, random_state=0)
    HierarchicalClassifier(base, {"ab": ["a", "b"], "c": []}, routing="greedy").fit(X, y).save("model.mlw")
    X.to_csv("new.csv", index_label="id")
    assert run("predict", "model.mlw", "--data", "new.csv", "--out", "p.csv") == 0
    first = pd.read_csv("p.csv").iloc[0]
    assert first.predicted != "c"
    assert first.p_c > first.confidence == first[f"p_{first.predicted}"]


def test_a_folder_that_cannot_take_a_result_is_refused_before_the_study(capsys):
    Path("study/report.html").mkdir(parents=True)
    assert run("evaluate", "--data", "nowhere.csv", *LABELS, "--out", "study") == 1
    assert "report.html exists and is not a file" in capsys.readouterr().err


def test_new_samples_in_another_unit_are_refused(capsys):
    logged = LAYERS["rna"] + 10
    logged.to_csv("rna.csv")
    (2**logged).iloc[:15].to_csv("counts.csv")
    assert run("fit", *DATA[:2], *LABELS, *SMALL, "--out", "model.mlw") == 0
    assert run("predict", "model.mlw", "--data", "counts.csv", "--out", "p.csv") == 1
    assert "100% of the 'rna' values lie outside" in capsys.readouterr().err

import json

import numpy as np
import pandas as pd
import pytest

from mlwgpu.cli import main
from mlwgpu.io.options import ReadOptions
from mlwgpu.survival.inputs import Columns, read_inputs
from tests.survival.cohorts import cohort

pytest.importorskip("statsmodels")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HOSTILE = "=1+<b>$x$"


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def survival(folder, *more, time="months", event="status"):
    files = [part for name in ("images", "genes", "labels") for part in (f"--{name}", folder / f"{name}.csv")]
    outcome = ["--time", time, "--event", event, "--horizon", 20]
    return run("survival", *files, *outcome, "--min-module-size", 8, "--folds", 3, "--quiet", *more)


def read(folder, columns, genes="genes.csv"):
    return read_inputs(folder / "images.csv", folder / genes, [folder / "labels.csv"], columns, ReadOptions())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    genes, y, images = cohort()
    genes.rename(columns={"G0": HOSTILE}).to_csv(folder / "genes.csv")
    images.rename(columns={"rim": HOSTILE}).to_csv(folder / "images.csv")
    labels = pd.DataFrame({"months": y["time"], "status": np.where(y["event"], "1:DECEASED", "0:LIVING")}, genes.index)
    labels = labels.assign(
        days_to_death=labels["months"].where(y["event"]),
        days_to_last_followup=labels["months"].mask(y["event"]),
        vital_status=np.where(y["event"], "Dead", "Alive"),
        coded=1 + y["event"],
        nobody=0,
        negative=labels["months"] - 1,
        age=60 + 5 * genes["G1"],
        sex=np.resize(["female", "Male", "male"], len(y)),
        part=np.where(np.arange(len(y)) < 50, "train", "test"),
        person=[*genes.index[:-1], "P000"],
    )
    labels.iloc[::-1].to_csv(folder / "labels.csv", sep=";", decimal=",", na_rep="[Not Available]")
    (folder / "sets.gmt").write_text("first\t\t" + "\t".join(genes.columns[:14]) + "\n")
    return folder


def test_the_study_writes_results_that_predict_reproduces(folder, tmp_path):
    out = tmp_path / "study"
    assert survival(folder, "--clinical", "age,sex", "--pathways", folder / "sets.gmt", "--out", out) == 0
    figures = json.loads((out / "metrics.json").read_text())["validation"]
    assert figures["patients"] == 130
    assert min(figures["c_index"], figures["indices"]["Clinical Cox"]["c_index"]) > 0.65

    report = (out / "report.html").read_text(encoding="utf-8")
    assert f"{figures['c_index']:.3f}" in report
    assert "<b>$x$" not in report
    assert "=1+&lt;b&gt;$x$" in report
    assert report.count("<img") == 7  # C-index, AUC, curves, hazard ratios, dendrogram, heat map, weights
    assert not any(line.startswith("=") for file in out.glob("*.csv") for line in file.read_text().splitlines())

    pd.read_csv(folder / "genes.csv", index_col=0).iloc[:, ::-1].T.to_csv(tmp_path / "new.tsv", sep="\t")
    assert run("predict", out / "model.mlw", "--data", tmp_path / "new.tsv", "--out", tmp_path / "risk.csv") == 0
    validated, again = (pd.read_csv(path, index_col=0) for path in (out / "predictions.csv", tmp_path / "risk.csv"))
    np.testing.assert_allclose(again.loc[validated.index, "risk"], validated["risk"], atol=1e-9)


def test_a_study_with_empty_screens_still_reports(folder, tmp_path):
    emptied = ["--log-rank-p", "1e-30", "--min-module-size", 99, "--svm-labels", "0.0001", "--split", "part"]
    two_columns = {"time": "days_to_death,days_to_last_followup", "event": "vital_status"}
    assert survival(folder, *emptied, "--pathways", folder / "sets.gmt", "--out", tmp_path, **two_columns) == 0
    figures = json.loads((tmp_path / "metrics.json").read_text())
    assert (figures["weights"], figures["training"]["patients"]) == ({"Cox": 1.0}, 50)
    assert "The images added nothing" in figures["answer"]
    assert "Log-rank test, p &lt; 1e-30" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_every_way_of_writing_the_outcome_reads_the_same(folder):
    for columns in (
        Columns(["months"], "status"),
        Columns(["days_to_last_followup", "days_to_death"], "vital_status"),
        Columns(["MONTHS"], "coded", event_values=["2"]),
    ):
        y = read(folder, columns).y
        np.testing.assert_array_equal(y["event"], cohort()[1]["event"])
        np.testing.assert_allclose(y["time"], cohort()[1]["time"])


def test_a_patients_second_sample_does_not_validate_the_first(folder):
    data = read(folder, Columns(["months"], "status", patient="person"))
    assert ("P000" in data.genes.index, "P199" in data.genes.index) == (True, False)


def test_outcome_columns_in_the_expression_file_are_no_genes(folder):
    genes = pd.read_csv(folder / "genes.csv", index_col=0)
    genes.copy().assign(months=cohort()[1]["time"]).to_csv(folder / "joined.csv")
    assert read(folder, Columns(["months"], "status"), "joined.csv").genes.shape == genes.shape


@pytest.mark.parametrize(
    ("more", "columns", "message"),
    [
        ([], {"time": "negative"}, "'negative' must not be negative"),
        ([], {"event": "nobody"}, "no events"),
        ([], {"event": "coded"}, "--event-value"),
        ([], {"time": "days_to_death"}, "censored patients have no time"),
        ([], {"time": "month"}, "months"),
        (["--clinical", "Months"], {}, "part of the outcome"),
        (["--clinical", "nobody"], {}, "does not vary"),
        (["--svm-labels", "soon"], {}, "'median' or 'status'"),
    ],
)
def test_bad_input_is_one_clear_line_and_writes_nothing(folder, tmp_path, capsys, more, columns, message):
    assert survival(folder, *more, "--out", tmp_path / "study", **columns) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "study").exists()


def test_glioma_patients_without_images_are_ranked_well(data_dir, tmp_path):
    lgg = data_dir / "lgg"
    files = ["--images", lgg / "radiomics.csv.gz", "--genes", lgg / "rna.csv.gz", "--labels", lgg / "labels.csv"]
    outcome = ["--time", "os_months", "--event", "os_event", "--horizon", 36, "--clinical", "age"]
    assert run("survival", *files, *outcome, "--out", tmp_path) == 0
    figures = json.loads((tmp_path / "metrics.json").read_text())["validation"]
    assert figures["c_index"] >= 0.70
    assert figures["indices"]["Cox"]["c_index"] >= 0.72
    assert figures["indices"]["SVM"]["c_index"] >= 0.65
    assert figures["indices"]["Clinical Cox"]["c_index"] == pytest.approx(0.756, abs=0.0005)

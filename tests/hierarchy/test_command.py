import json
from io import StringIO

import numpy as np
import pandas as pd
import pytest

import mlwgpu
from mlwgpu.hierarchy import Columns, Recipe, evaluate_hierarchy, read_molecules
from mlwgpu.io.name_lists import read_names
from tests.cli.commands import run

TREE = {"NS": ["AD", "SQ"], "SC": []}
ENDINGS = {"AD": "C(=O)O", "SQ": "O", "SC": "N"}  # acids, alcohols and amines
STEMS = ["C", "CC", "CCC", "CCCC", "CC(C)", "CC(C)C", "CCC(C)", "C=CC", "C1CC1"]
QUICK = ["--target", "type", "--tree", "tree.json", "--folds", "3", "--trees", "15", "--jobs", "1", "--quiet"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tree.json").write_text(json.dumps(TREE))
    return tmp_path


@pytest.fixture
def molecules(chemistry):
    rows = [
        (f"{label}{at}", stem + ending, label) for label, ending in ENDINGS.items() for at, stem in enumerate(STEMS)
    ]
    return pd.DataFrame(rows, columns=["name", "smiles", "type"])


def padel_files(labels, values):
    names = [f"m{number}" for number in range(len(labels))]
    pd.DataFrame({"type": labels, "Name": names}).to_csv("list.csv", index=False)
    table = pd.DataFrame(values, pd.Index(names, name="Name")).add_prefix("ATS")
    table.iloc[::-1].to_csv("padel.csv")  # PaDEL's threads finish in any order
    return table


def test_a_study_with_every_kind_of_row(molecules, folder, capsys):
    extra = """name,smiles,type,p,fold
        broken,C1CC,AD,0.01,2
        <script>x</script>,not smiles,SC,0.01,2
        weak,CCCCCO,SQ,>0.05,2
        small,CCCCCO,SQ,0.01,1.1
        unlabelled,CCCCCO,,0.01,2
        =1+1,OCC,ns,<0.001,Inf
        contrary,NC,sq,0.05,1.2"""
    pd.concat([molecules.assign(p=0.01, fold=2), pd.read_csv(StringIO(extra), dtype=str)]).to_csv(
        "list.csv", index=False
    )
    (folder / "other.csv").write_text(
        "Name;SMILES;Type\na;CCCCCN;SC\nb;CCCCCO;SQ\nc;OC;SQ\nd;CCCCCC(=O)O;NS\ne;C(;AD\n"
    )
    filters = ["--p-value", "p", "--fold-change", "fold"]
    assert (
        run("hierarchy", "list.csv", "--smiles", "smiles", *QUICK, *filters, "--test", "other.csv", "--out", "o") == 0
    )

    printed = capsys.readouterr()
    assert "row 29: 'C1CC' is not SMILES" in printed.err
    assert "row 6: 'C(' is not SMILES" in printed.err
    assert "The paper's formula" in printed.out
    left_out = pd.read_csv("o/left_out.csv")
    assert left_out[["row", "file"]].values.tolist() == [
        *([row, "list.csv"] for row in range(29, 34)),
        [6, "other.csv"],
    ]

    figures, predictions = json.loads((folder / "o/metrics.json").read_text()), pd.read_csv("o/predictions.csv")
    held_out = predictions[predictions["fold"] != "independent"].set_index("name")
    at_leaf = held_out[held_out["label"].str.upper() != "NS"]
    accuracy = figures["cross_validated"]["leaves"]["accuracy"]
    assert accuracy == pytest.approx((at_leaf["label"] == at_leaf["predicted"]).mean())
    assert accuracy > 0.8
    assert [stage["rows"] for stage in figures["cross_validated"]["stages"]] == [29, 19]
    assert held_out["fold"]["'=1+1"] == held_out["fold"]["SQ1"]  # both are ethanol
    assert held_out["fold"]["contrary"] == held_out["fold"]["SC0"]
    assert (figures["molecules"], figures["molecules_with_conflicting_labels"]) == (27, 1)
    assert figures["independent"]["rows_seen_in_training"] == 1
    assert (figures["independent"]["leaf_rows"], figures["independent_unseen"]["leaf_rows"]) == (3, 2)

    page = (folder / "o/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;x" in page
    assert "<script>x" not in page
    assert all(text in page for text in ("Flat baseline", "conflicting labels", "most informative descriptors"))

    assert run("predict", "o/model.mlw", "--data", "other.csv", "--out", "new.csv") == 0
    new = pd.read_csv("new.csv", index_col="id")
    assert new["p_SC"][:4].tolist() == pytest.approx(predictions["p_SC"][-4:].tolist())
    assert new["predicted"][["a", "b"]].tolist() == ["SC", "SQ"]
    assert new["predicted"].isna()["e"]
    assert new["problem"]["e"] == "'C(' is not SMILES"


def test_the_papers_protocol_runs_and_its_model_loads(molecules, folder):
    pytest.importorskip("torch")
    pytest.importorskip("openTSNE")
    molecules.to_csv("list.csv", index=False)
    paper = ["--protocol", "paper", "--epochs", "10", "--folds", "2"]
    assert run("hierarchy", "list.csv", "--smiles", "smiles", *QUICK, *paper, "--out", "o") == 0
    settings = json.loads((folder / "o/metrics.json").read_text())["settings"]
    assert [settings[name] for name in ("classifier", "embedding", "routing")] == ["network", "tsne", "greedy"]
    assert pd.read_csv("o/descriptors.csv").groupby("stage").size().max() <= 170
    assert mlwgpu.load("o/model.mlw").predict_proba(["CCCCCN"]).sum() == pytest.approx(1)


def test_padels_file_is_joined_by_name_and_its_model_refuses_smiles(folder, capsys):
    labels = np.resize(list(ENDINGS), 45)
    values = np.random.default_rng(0).normal(size=(45, 6)) + 9 * np.eye(3, 6)[np.arange(45) % 3]
    values[0, 5], values[1] = np.inf, np.nan
    padel_files(labels, values)
    assert run("hierarchy", "list.csv", "--padel", "padel.csv", *QUICK, "--out", "o") == 0
    assert "row 3: PaDEL's file has no values" in capsys.readouterr().err
    assert run("predict", "o/model.mlw", "--data", "padel.csv", "--out", "new.csv") == 0
    predicted = pd.read_csv("new.csv")["predicted"][::-1].fillna("none").tolist()
    assert predicted == [labels[0], "none", *labels[2:]]
    assert run("predict", "o/model.mlw", "--data", "list.csv", "--smiles", "smiles", "--out", "new.csv") == 1
    assert "learnt from PaDEL" in capsys.readouterr().err


def test_a_numeric_label_in_padels_own_file_is_no_descriptor():
    padel_files(["AD"] * 4, np.eye(4)).assign(type=[0, 1, 0, 1]).to_csv("both.csv")
    molecules = read_molecules("both.csv", Columns(target="type"), padel="both.csv")
    assert list(molecules.descriptors()) == ["ATS0", "ATS1", "ATS2", "ATS3"]


@pytest.mark.filterwarnings("ignore:No column has any information gain")
def test_random_labels_score_at_chance_although_every_molecule_is_listed_thrice():
    rng = np.random.default_rng(0)
    padel_files(np.tile(rng.permutation(np.resize(list(ENDINGS), 90)), 3), np.tile(rng.normal(size=(90, 200)), (3, 1)))
    molecules = read_molecules("list.csv", Columns(target="type"), padel="padel.csv")
    study = evaluate_hierarchy(molecules, TREE, Recipe(n_trees=15), n_folds=3)
    assert study.leaves.accuracy.value < 0.47
    assert study.flat.accuracy.value < 0.47
    assert not study.beats_majority


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda table: table.replace("SC", "LCC"), [], "label tree lacks 'LCC'"),
        (lambda table: table[:20], [], "'SC' has 2"),
        (lambda table: table[:9], [], "Two leaves"),
        (lambda table: table, ["--smiles", "name"], "None of the 27 rows"),
        (lambda table: table, ["--target", "kind"], "no column 'kind'"),
        (lambda table: table, ["--max-p", "0.01"], "--max-p needs --p-value"),
    ],
)
def test_bad_input_is_refused_before_any_descriptor(molecules, folder, capsys, monkeypatch, change, arguments, message):
    monkeypatch.setattr("mlwgpu.hierarchy.lists.compute_descriptors", None)
    change(molecules).to_csv("list.csv", index=False)
    assert run("hierarchy", "list.csv", "--smiles", "smiles", *QUICK, *arguments, "--out", "o") == 1
    assert message in capsys.readouterr().err
    assert not (folder / "o").exists()


def test_results_never_replace_an_input(folder, capsys):
    padel_files(["AD"] * 4, np.eye(4)).to_csv("descriptors.csv")
    assert run("hierarchy", "list.csv", "--padel", "descriptors.csv", *QUICK, "--out", ".") == 1
    assert "also an input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("G1\n2,3-BPG\nG2\n", []),
        ('My list\r\n\r\n"Gene"\r\n g1;;\r\n"2,3-BPG"\r\n# note\r\nG2,\r\nG2\r\n', []),
        ('score,symbol\n1,G1\n2,"2,3-BPG"\n3,G2\n', ["--column", "Symbol"]),
    ],
)
def test_enrich_reads_a_list_however_it_was_saved(folder, text, arguments):
    (folder / "list.txt").write_text(text)
    (folder / "all.txt").write_text("\n".join(["gene", "2,3-BPG", *(f"G{number}" for number in range(1, 10))]))
    (folder / "sets.gmt").write_text("far\t\tG8\tG9\n=near\t\tG1\tG2\t2,3-BPG\n")
    assert (
        run("enrich", "list.txt", "--pathways", "sets.gmt", "--universe", "all.txt", "--out", "o.csv", *arguments) == 0
    )
    table = pd.read_csv("o.csv")
    assert table["set"].tolist() == ["'=near", "far"]
    assert table["p"].tolist() == pytest.approx([1 / 120, 1])  # 120 is 10 choose 3
    assert table["members"][0] == "2,3-BPG|G1|G2"


@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_is_not_taken_for_a_list(folder, separator):
    (folder / "list.csv").write_text(f"gene{separator}score\nG1{separator}2\n")
    with pytest.raises(ValueError, match="name the column with --column"):
        read_names("list.csv")

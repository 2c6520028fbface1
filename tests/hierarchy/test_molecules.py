import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlwgpu.hierarchy import Filter, HierarchicalClassifier, MetaboliteClassifier, descriptors
from mlwgpu.hierarchy.descriptors import compute_descriptors
from mlwgpu.hierarchy.molecules import MAX_ATOMS, parse_smiles
from mlwgpu.study import RidgeLogisticClassifier

pytestmark = pytest.mark.usefixtures("chemistry")


@pytest.fixture
def computed(monkeypatch, tmp_path):
    """Every SMILES that gets computed, starting from an empty cache."""
    seen, describe = [], descriptors._describe
    monkeypatch.setattr(descriptors, "_describe", lambda batch: seen.extend(batch) or describe(batch))
    monkeypatch.setenv("MLWGPU_CACHE", str(tmp_path))
    return seen


def test_weights_and_atom_counts_equal_sums_worked_from_the_formulas():
    table = compute_descriptors(["CCO", "NCC(=O)O", "c1ccccc1"])  # C2H6O, C2H5NO2, C6H6
    atoms = np.array([[2, 6, 0, 1], [2, 5, 1, 2], [6, 6, 0, 0]])
    assert np.array_equal(table[["nC", "nH", "nN", "nO"]], atoms)
    assert table["MW"].tolist() == pytest.approx(atoms @ [12, 1.007825, 14.003074, 15.994915], abs=1e-4)
    assert table["nAromAtom"].tolist() == [0, 0, 6]


def test_a_wildcard_or_a_salt_gives_gaps_and_no_infinity():
    table = compute_descriptors(["*CCO", "CC(=O)[O-].[Na+]"])
    assert table["nC"].tolist() == [2, 2]
    assert table.isna().any(axis=1).all()
    assert not np.isinf(table.to_numpy()).any()


def test_spellings_stereoisomers_and_charge_states_are_one_molecule():
    alanine = parse_smiles(["CC(N)C(=O)O", " OC(=O)[C@H](C)N", "[H]OC(=O)[C@@H](C)N", "CC([NH3+])C(=O)[O-]"])
    assert {molecule.key for molecule in alanine} == {"QNAYBMKLOCPYGJ"}
    assert len({molecule.smiles for molecule in alanine[:3]}) == 1
    assert [molecule.key for molecule in parse_smiles(["*CCO", "OCC*", "*CC"])] == ["*CCO", "*CCO", "*CC"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("C1CC", "not SMILES"),
        ("CC O", "not SMILES"),
        ("CCО", "not SMILES"),
        ("glucose", "not SMILES"),
        ("C(C)(C)(C)(C)C", "valence"),
        (None, "empty"),
        ("*" + "(C)" * 100, "too many bonds"),
        ("*" * (MAX_ATOMS + 1), "the limit is 1,000"),
        ("C" * (MAX_ATOMS + 1), "the limit is 1,000"),
        ("C" * 10**6, "characters"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_smiles_gets_a_reason_and_rdkit_prints_nothing(text, problem, capfd):
    assert problem in parse_smiles([text])[0].problem
    assert capfd.readouterr().err == ""


@given(st.lists(st.text("CcNnO1=#()[]+-@H*. /", max_size=12), min_size=40, max_size=40))
def test_any_text_gives_a_problem_or_a_smiles_that_reads_back(texts):
    for molecule in parse_smiles(texts):
        assert molecule.problem or parse_smiles([molecule.smiles])[0].key == molecule.key != ""


def test_each_molecule_is_computed_once_across_calls(computed, capsys):
    first = compute_descriptors(["CO", "CN", "CO"], verbose=True)
    assert "Descriptors" in capsys.readouterr().err
    second = compute_descriptors(["CC", "CN", "CO"])
    assert computed == ["CO", "CN", "CC"]
    assert np.array_equal(first.iloc[1:], second.iloc[1:], equal_nan=True)


def test_without_the_cache_nothing_is_written(computed, tmp_path):
    compute_descriptors(["CO", "CO"], cache=False)
    assert computed == ["CO"]
    assert not list(tmp_path.iterdir())


def test_a_damaged_cache_costs_only_time(computed, tmp_path):
    expected = compute_descriptors(["CO"])
    next(tmp_path.iterdir()).write_bytes(b"not a database" * 100)
    with pytest.warns(UserWarning, match="Going on without the descriptor cache"):
        assert compute_descriptors(["CO"]).equals(expected)


def test_two_processes_give_the_rows_of_one(monkeypatch):
    monkeypatch.setattr(descriptors, "MOLECULES_PER_TASK", 1)
    smiles = ["C" * length + "O" for length in range(6, 0, -1)]
    assert compute_descriptors(smiles, cache=False, n_jobs=2).equals(compute_descriptors(smiles, cache=False, n_jobs=1))


def test_a_missing_library_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit.Chem", None)
    with pytest.raises(ImportError, match=r"pip install '\.\[hierarchy\]'"):
        parse_smiles(["CO"])


def test_a_model_accepts_only_its_own_kind_of_descriptor():
    smiles, y = ["CO", "CCO", "CN", "CCN"], list("oonn")
    table, flat = compute_descriptors(smiles), HierarchicalClassifier(RidgeLogisticClassifier())
    ours, padel = (
        MetaboliteClassifier(flat).fit(smiles, y),
        MetaboliteClassifier(flat, descriptors="padel").fit(table, y),
    )
    assert ours.predict(pd.Series(["OC", "NC"])).tolist() == ["o", "n"]
    assert padel.predict(table.iloc[:, ::-1]).tolist() == y
    with pytest.raises(ValueError, match="reads SMILES"):
        ours.predict(table)
    with pytest.raises(ValueError, match="reads a data frame of PaDEL"):
        padel.predict(smiles)
    with pytest.raises(ValueError, match="row 1: 'C1' is not SMILES"):
        ours.predict(["CO", "C1"])


def test_the_filter_keeps_its_boundaries_and_drops_gaps():
    p, fold = [0.05, 0.051, 0.01, 0.01, np.nan, 0.01], np.array([1.2, 2, 1.19, 0.5, 2, np.nan])
    assert Filter().keeps(p, fold).tolist() == [1, 0, 0, 0, 0, 0]
    assert Filter(log2=True, both_directions=True).keeps(p, np.log2(fold)).tolist() == [1, 0, 0, 1, 0, 0]
    with pytest.raises(ValueError, match="--log2"):
        Filter().keeps(p, np.log2(fold))
    with pytest.raises(ValueError, match="-log10"):
        Filter().keeps([2.3])

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from mlwgpu.study.enrichment import enrich

UNIVERSE = [f"G{number}" for number in range(40)]
subsets = st.sets(st.sampled_from(UNIVERSE), min_size=1)


@given(query=subsets, sets=st.lists(subsets, min_size=1, max_size=6))
def test_p_is_fishers_and_the_adjustment_is_benjamini_hochbergs(query, sets):
    table = enrich(query, dict(enumerate(sets)), UNIVERSE)
    for row in table.itertuples():
        members = sets[row.set]
        counts = [[len(query & members), len(query - members)], [len(members - query), 40 - len(query | members)]]
        assert row.p == pytest.approx(fisher_exact(counts, alternative="greater").pvalue, rel=1e-9)
        assert row.members == sorted(query & members)
    scaled = table.p.to_numpy() * len(table) / np.arange(1, len(table) + 1)
    assert table.adjusted_p.tolist() == pytest.approx([min(1, *scaled[rank:]) for rank in range(len(table))])


def test_only_names_in_the_universe_count():
    sets = {"partly": ["G1", "G2", "X1", "X2"], "not at all": ["X3"]}
    with pytest.warns(UserWarning, match=r"1 of 3 names \(X1\)"):
        table = enrich(["G1", "G2", "X1"], sets, UNIVERSE)
    assert table[["set", "size", "overlap"]].values.tolist() == [["partly", 2, 2]]
    assert table.p[0] == pytest.approx(2 / 40 / 39)


def test_case_blanks_and_repeats_change_nothing():
    clean = enrich(["G1", "G2"], {"a": ["G1", "G3"]}, UNIVERSE)
    assert enrich([" g1", "G1", "", None, "g2 "], {"a": ["g1", "G3", "G3"]}, UNIVERSE * 2).equals(clean)


def test_names_that_differ_only_in_case_stay_apart():
    assert enrich(["dl"], {"notch": ["Dl"]}, ["dl", "Dl", "wg"]).overlap[0] == 0


@pytest.mark.parametrize(
    ("query", "sets", "universe", "message"),
    [
        ([], {"a": ["G1"]}, UNIVERSE, "list to test is empty"),
        (["G1"], {"a": ["G1"]}, [], "universe is empty"),
        (["7157"], {"a": ["G1"]}, UNIVERSE, r"No name of the list \(7157\)"),
        (["G1"], {"a": ["7157"]}, UNIVERSE, "same kind of name"),
        ("G1", {"a": ["G1"]}, UNIVERSE, "single text"),
    ],
)
def test_bad_input_is_named(query, sets, universe, message):
    with pytest.raises(ValueError, match=message):
        enrich(query, sets, universe)

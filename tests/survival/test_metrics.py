import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from mlwgpu.survival import concordance_index, make_outcome, time_dependent_auc
from mlwgpu.survival.metrics import Concordance, CumulativeAUC
from tests.survival.cohorts import outcome

pytest.importorskip("statsmodels")

# Few levels, so that times and risks tie.
rows = st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(-2, 2)), min_size=4, max_size=30)


@given(rows)
def test_c_index_equals_a_count_of_all_pairs(patients):
    scores = [
        (np.sign(risk - other_risk) + 1) / 2
        for time, event, risk in patients
        for other_time, other_event, other_risk in patients
        if event and (time < other_time or (time == other_time and not other_event))
    ]
    assume(scores)
    time, event, risk = zip(*patients, strict=True)
    assert concordance_index((time, event), risk) == pytest.approx(np.mean(scores), abs=1e-12)


def test_auc_without_censoring_is_the_ordinary_one():
    rng = np.random.default_rng(0)
    time, risk = rng.integers(1, 9, 80), rng.integers(0, 5, 80)
    assert time_dependent_auc((time, np.ones(80)), risk, 4) == pytest.approx(roc_auc_score(time <= 4, risk))


def test_a_case_after_a_censoring_counts_for_more():
    # Censoring at 2 leaves 3/4 followed, so the missed case at 3 weighs 4/3 against the found one's 1.
    y = make_outcome([1, 2, 3, 5, 6], [1, 0, 1, 1, 0])
    assert time_dependent_auc(y, [9, 0, 0, 1, 1], horizon=4) == pytest.approx(1 / (1 + 4 / 3))


def test_bootstrap_copies_equal_repeated_rows():
    rng = np.random.default_rng(1)
    risk, copies = rng.integers(0, 6, 60).astype(float), rng.poisson(1, 60)
    y, repeated = outcome(risk / 4, rng, tied=True), np.repeat(np.arange(60), copies)
    assert Concordance(y)(risk, copies) == pytest.approx(concordance_index(y[repeated], risk[repeated]))
    assert CumulativeAUC(y, 3, y)(risk, copies) == pytest.approx(time_dependent_auc(y[repeated], risk[repeated], 3, y))


def test_undefined_scores_are_errors():
    y = make_outcome([1, 2, 3, 4], [1, 0, 1, 0])
    with pytest.raises(ValueError, match="No pair"):
        concordance_index(([1, 2], [0, 1]), [1, 2])
    with pytest.raises(ValueError, match="risk is missing for 1"):
        concordance_index(y, [1, np.nan, 2, 3])
    with pytest.raises(ValueError, match="3 patients but 4 outcomes"):
        concordance_index(y, [1, 2, 3])
    with pytest.raises(ValueError, match="follow-up ends at 4"):
        time_dependent_auc(y, [1, 2, 3, 4], horizon=1000)
    with pytest.raises(ValueError, match="beyond the training patients' follow-up"):
        time_dependent_auc(y, [1, 2, 3, 4], horizon=3, training=y[:2])

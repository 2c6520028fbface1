"""How well a risk score ranks patients: Harrell's C-index and the time-dependent AUC. Higher means riskier."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlwgpu.kernels.cpu.compile import kernel
from mlwgpu.survival.curves import chance_of_follow_up
from mlwgpu.survival.outcomes import check_outcome, status_at


@kernel
def _count_below(tree: np.ndarray, rank: int) -> int:
    total = 0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total


@kernel
def _count_pairs(stage: np.ndarray, event: np.ndarray, rank: np.ndarray, copies: np.ndarray) -> tuple[int, int]:
    """(Twice the score, comparable pairs). Goes back in time, keeping those still at risk in a Fenwick tree."""
    tree = np.zeros(len(rank) + 1, dtype=np.int64)
    doubled_score = pairs = at_risk = entered = 0
    for i in range(len(rank)):
        if not event[i]:
            continue
        while stage[entered] > stage[i]:
            node = rank[entered] + 1
            while node < len(tree):
                tree[node] += copies[entered]
                node += node & -node
            at_risk += copies[entered]
            entered += 1
        doubled_score += copies[i] * (_count_below(tree, rank[i]) + _count_below(tree, rank[i] + 1))
        pairs += copies[i] * at_risk
    return doubled_score, pairs


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


class Concordance:
    """The C-index on one outcome, which is sorted once however many risk scores are tried."""

    def __init__(self, y: np.ndarray) -> None:
        stage = 2 * _ranks(y["time"]) + ~y["event"]  # at the same time, the censored outlive those with an event
        self.order = np.argsort(-stage)
        self.stage, self.event = stage[self.order], y["event"][self.order]

    def __call__(self, risk: np.ndarray, copies: np.ndarray | None = None) -> float:
        """NaN without a comparable pair. `copies` counts each patient that many times, for the bootstrap."""
        copies = np.ones(len(risk), dtype=np.int64) if copies is None else copies[self.order].astype(np.int64)
        doubled_score, pairs = _count_pairs(self.stage, self.event, _ranks(risk[self.order]), copies)
        return doubled_score / (2 * pairs) if pairs else np.nan


class CumulativeAUC:
    """The AUC of cases (event by the horizon) against controls (followed beyond it), corrected for censoring."""

    def __init__(self, y: np.ndarray, horizon: float, training: np.ndarray) -> None:
        self.cases, self.controls = status_at(y, horizon)
        if not (self.cases.any() and self.controls.any()):
            raise ValueError(
                f"An AUC at the horizon {horizon:g} needs an event by then and a patient followed for longer, but the "
                f"first event is at {y['time'][y['event']].min():g} and follow-up ends at {y['time'].max():g}. "
                "Give the horizon in the unit of the times."
            )
        followed = chance_of_follow_up(training, y["time"][self.cases])
        if followed.min() <= 0:
            raise ValueError(
                f"The horizon {horizon:g} lies beyond the training patients' follow-up, "
                f"which ends at {training['time'].max():g}."
            )
        self.weights = 1 / followed

    def __call__(self, risk: np.ndarray, copies: np.ndarray | None = None) -> float:
        """NaN if `copies` leaves no case or no control."""
        copies = np.ones(len(risk)) if copies is None else copies
        order = np.argsort(risk[self.controls])
        controls, below = risk[self.controls][order], np.concatenate([[0], copies[self.controls][order].cumsum()])
        cases, weights = risk[self.cases], self.weights * copies[self.cases]
        beaten = below[np.searchsorted(controls, cases, "left")] + below[np.searchsorted(controls, cases, "right")]
        pairs = weights.sum() * below[-1]
        return float(weights @ beaten / (2 * pairs)) if pairs else np.nan


def _check_risk(risk: ArrayLike) -> np.ndarray:
    risk = np.asarray(risk, dtype=np.float64)
    if risk.ndim != 1:
        raise ValueError(f"The risk must be one number for each patient, not an array of shape {risk.shape}.")
    if np.isnan(risk).any():
        raise ValueError(f"The risk is missing for {np.isnan(risk).sum()} of the {len(risk)} patients.")
    return risk


def concordance_index(y: Any, risk: ArrayLike) -> float:
    """Harrell's C: the share of comparable pairs in which the earlier event has the higher risk, ties counting half.

    `y` comes from `make_outcome`, or is a (time, event) pair. Takes O(n log n).
    """
    risk = _check_risk(risk)
    score = Concordance(check_outcome(y, len(risk)))(risk)
    if np.isnan(score):
        raise ValueError("No pair of patients is comparable: nobody was followed beyond another's event.")
    return score


def time_dependent_auc(y: Any, risk: ArrayLike, horizon: float, training: Any = None) -> float:
    """The cumulative/dynamic AUC at `horizon` (Uno et al. 2007).

    Each case is weighted by the inverse of its chance of still being followed, which is estimated from the
    outcomes `training`, or else from `y`.
    """
    risk = _check_risk(risk)
    y = check_outcome(y, len(risk))
    return CumulativeAUC(y, horizon, y if training is None else check_outcome(training))(risk)

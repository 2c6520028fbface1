"""Kaplan-Meier curves and the log-rank test, mostly from statsmodels."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import chi2, norm

from mlwgpu.extras import require
from mlwgpu.survival.outcomes import check_outcome


def _statsmodels() -> ModuleType:
    return require("statsmodels.duration.survfunc", "survival")


class Curve(NamedTuple):
    """A step function from time 0 to the last follow-up, with a pointwise 95% band."""

    time: np.ndarray
    survival: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def at(self, times: ArrayLike) -> np.ndarray:
        return self.survival[np.searchsorted(self.time, np.asarray(times), side="right") - 1]


def product_limit(time: np.ndarray, event: np.ndarray) -> Curve:
    with np.errstate(divide="ignore", invalid="ignore"):
        fit = _statsmodels().SurvfuncRight(time, event.astype(int))
        survival = np.concatenate([[1.0], fit.surv_prob])
        error = np.concatenate([[0.0], fit.surv_prob_se])
        stretch = np.exp(np.nan_to_num(norm.ppf(0.975) * error / (survival * np.abs(np.log(survival)))))
    steps = (survival, survival**stretch, survival ** (1 / stretch))
    return Curve(np.concatenate([[0.0], fit.surv_times, [time.max()]]), *(np.append(s, s[-1]) for s in steps))


def kaplan_meier(y: Any) -> Curve:
    """The survival curve. Its band is Greenwood's, on the log(−log) scale so that it stays within 0 and 1."""
    y = check_outcome(y)
    return product_limit(y["time"], y["event"])


def chance_of_follow_up(y: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The Kaplan-Meier curve of censoring at `times`. An event comes before a censoring at the same time."""
    distinct, rank = np.unique(y["time"], return_inverse=True)
    curve = product_limit(2.0 * rank + np.where(y["event"], 1, 2), ~y["event"])
    return curve.at(2 * np.searchsorted(distinct, times, side="right"))


def log_rank_p(y: np.ndarray, group: np.ndarray) -> float:
    """The test's p-value for a checked outcome; 1 if no event tells the groups apart."""
    n_groups = len(np.unique(group))
    if n_groups < 2:
        return 1.0
    try:
        statistic, _ = _statsmodels().survdiff(y["time"], y["event"].astype(int), group)
    except np.linalg.LinAlgError:
        return 1.0
    return float(chi2.sf(statistic, n_groups - 1))  # statsmodels' own 1 − cdf rounds small values to 0


def two_group_log_rank_p(y: np.ndarray, members: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """`log_rank_p` for each column of `members`, among the patients `seen` in it: statsmodels takes one at a time."""
    order = np.argsort(y["time"])
    starts = np.unique(y["time"][order], return_index=True)[1]

    def events_and_at_risk(patients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counted = patients[order].astype(np.float64)
        return np.add.reduceat(counted * y["event"][order, None], starts), counted[::-1].cumsum(axis=0)[::-1][starts]

    (events, at_risk), (own_events, own_at_risk) = events_and_at_risk(seen), events_and_at_risk(seen & members)
    share = own_at_risk / np.maximum(at_risk, 1)
    excess = (own_events - events * share).sum(axis=0)
    variance = (events * share * (1 - share) * (at_risk - events) / np.maximum(at_risk - 1, 1)).sum(axis=0)
    return chi2.sf(excess**2 / np.where(variance > 0, variance, np.inf), 1)


def log_rank_test(y: Any, group: ArrayLike) -> float:
    """The p-value for equal survival in all groups."""
    return log_rank_p(check_outcome(y, np.size(group)), np.asarray(group))

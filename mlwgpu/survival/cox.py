"""Cox's model with Efron's handling of ties, from statsmodels, and the test of its proportional hazards."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import chi2, norm, rankdata
from sklearn.utils import check_array

from mlwgpu.extras import require
from mlwgpu.survival.network import standardize
from mlwgpu.survival.outcomes import check_outcome

COX_COLUMNS = ["hazard_ratio", "low", "high", "p", "proportional_p"]
MAX_LOG_HAZARD_PER_SD = 20  # beyond this the likelihood has no maximum, and Newton's method was running away


class CoxDivergedError(ValueError):
    """The partial likelihood has no single finite maximum."""


def _fit(Z: np.ndarray, y: np.ndarray) -> Any:
    model = require("statsmodels.duration.hazard_regression", "survival").PHReg
    problem = CoxDivergedError(
        f"A Cox model of {Z.shape[1]} covariates on {y['event'].sum()} events has no finite solution: a covariate is "
        "constant, repeats others, or orders the events perfectly. Use fewer, or RidgeCox."
    )
    if np.linalg.matrix_rank(Z) < Z.shape[1]:
        raise problem
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # convergence is judged below
        try:
            fit = model(y["time"], Z, status=y["event"].astype(int), ties="efron").fit(maxiter=30)
        except (np.linalg.LinAlgError, ValueError) as error:
            raise problem from error
        settled = np.abs(fit.cov_params() @ fit.model.score(fit.params)).max() < 1e-5
        if not (settled and np.abs(fit.params).max() < MAX_LOG_HAZARD_PER_SD and (fit.bse > 0).all()):
            raise problem
    return fit


def _proportional_hazards_p(fit: Any, y: np.ndarray) -> np.ndarray:
    """Grambsch and Therneau (1994): do the scaled Schoenfeld residuals drift with the rank of time?"""
    residuals, covariance = fit.schoenfeld_residuals[y["event"]], fit.cov_params()
    ranks = rankdata(y["time"][y["event"]])
    ranks -= ranks.mean()
    if not ranks.any():
        return np.ones(len(covariance))
    return chi2.sf(len(ranks) * (ranks @ residuals @ covariance) ** 2 / (np.diag(covariance) * (ranks @ ranks)), 1)


def cox_regression(X: ArrayLike, y: Any) -> pd.DataFrame:
    """One Cox model of all the columns, with a row for each.

    `hazard_ratio` is per standard deviation, and `low` and `high` bound it at 95%. `p` is Wald's. A small
    `proportional_p` says that the covariate's effect changes with time.
    """
    Z = standardize(check_array(X, dtype=np.float64))
    y = check_outcome(y, len(Z))
    fit = _fit(Z, y)
    margin = norm.ppf(0.975) * fit.bse
    with np.errstate(over="ignore"):
        ratios = np.exp([fit.params, fit.params - margin, fit.params + margin])
    table = np.column_stack([*ratios, fit.pvalues, _proportional_hazards_p(fit, y)])
    return pd.DataFrame(table, index=getattr(X, "columns", None), columns=COX_COLUMNS)

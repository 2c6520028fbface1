"""How the risks fare on patients whom no step has seen."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlwgpu.study.metrics import Estimate, bootstrap, proportion
from mlwgpu.survival.curves import Curve, log_rank_p, product_limit
from mlwgpu.survival.metrics import Concordance, CumulativeAUC

WHOLE = "Whole model"


class RiskGroup(NamedTuple):
    curve: Curve
    y: np.ndarray

    def at_risk(self, times: np.ndarray) -> np.ndarray:
        return (self.y["time"][:, None] >= times).sum(axis=0)


@dataclass
class Validation:
    """Each dictionary is keyed by the name of a risk: the whole model first, then its indices and baselines."""

    c_index: dict[str, Estimate]
    auc: dict[str, Estimate]
    gain: dict[str, Estimate]  # the whole model's C-index less the other's, on the same resamples
    accuracy: Estimate  # of "high risk means an event by the horizon", where that is known
    majority_rate: float
    groups: dict[str, RiskGroup]  # "high" and "low", if they have patients
    log_rank_p: float

    def as_json(self) -> dict[str, Any]:
        def scores(name: str) -> dict[str, Any]:
            found = {"c_index": self.c_index[name], "auc": self.auc[name]}
            found |= {"accuracy": self.accuracy} if name == WHOLE else {"whole_model_gain": self.gain[name]}
            intervals = {key: [estimate.low, estimate.high] for key, estimate in found.items()}
            return {**{key: estimate.value for key, estimate in found.items()}, "intervals": intervals}

        return {
            **scores(WHOLE),
            "majority_rate": self.majority_rate,
            "log_rank_p": self.log_rank_p,
            "groups": {name: {"patients": len(g.y), "events": g.y["event"].sum()} for name, g in self.groups.items()},
            "indices": {name: scores(name) for name in self.gain},
        }


def _with_intervals(risks: pd.DataFrame, y: np.ndarray, auc: CumulativeAUC, seed: int) -> list[dict[str, Estimate]]:
    """The C-indices, the AUCs, and the first column's lead in C-index over each other one."""
    concordance, columns = Concordance(y), np.ascontiguousarray(risks.to_numpy().T)

    def statistics(resamples: np.ndarray) -> np.ndarray:
        c, area = (
            np.array([[metric(risk, copies) for risk in columns] for copies in resamples])
            for metric in (concordance, auc)
        )
        return np.hstack([c, area, c[:, :1] - c[:, 1:]])

    estimates = iter(bootstrap(statistics, np.arange(len(y)), seed))
    return [{name: next(estimates) for name in names} for names in (risks.columns, risks.columns, risks.columns[1:])]


def validate(risks: pd.DataFrame, high: np.ndarray, y: np.ndarray, at_horizon: CumulativeAUC, seed: int) -> Validation:
    """`risks` has the whole model's first, and `high` marks those whom it puts in the high-risk group."""
    c_index, auc, gain = _with_intervals(risks, y, at_horizon, seed)
    cases, controls = at_horizon.cases, at_horizon.controls
    known = cases | controls
    parts = {name: y[members] for name, members in (("high", high), ("low", ~high)) if members.any()}
    return Validation(
        c_index,
        auc,
        gain,
        accuracy=proportion((high == cases)[known].mean(), known.sum()),
        majority_rate=max(cases.sum(), controls.sum()) / known.sum(),
        groups={name: RiskGroup(product_limit(part["time"], part["event"]), part) for name, part in parts.items()},
        log_rank_p=log_rank_p(y, high),
    )

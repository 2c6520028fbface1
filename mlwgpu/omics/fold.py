"""A study's unit of work: every model, on one modality of one outer fold. Pure, so it can run anywhere."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from mlwgpu.deep import MLWGCForestClassifier
from mlwgpu.omics.baselines import baselines
from mlwgpu.omics.modality import ModalityModel, Samples, Training, fit_clone, select
from mlwgpu.omics.selection import LassoSelector
from mlwgpu.profiling import stage
from mlwgpu.saving import Saveable
from mlwgpu.study.folds import Fold

OURS, PUBLISHED, MAJORITY = "mlwgpu", "published", "majority"


class Task(NamedTuple):
    fold: int
    modality: str


@dataclass(frozen=True)
class Plan:
    """Everything that the tasks share."""

    values: dict[str, np.ndarray]
    rows: dict[str, np.ndarray]  # the positions, among all samples, of each modality's rows
    y: np.ndarray
    groups: np.ndarray
    folds: list[Fold]
    selector: LassoSelector
    forest: MLWGCForestClassifier
    inner_folds: int
    seed: int
    rivals: dict[str, Any]  # further classifiers, which see all usable columns
    sweep: list[tuple[int, int]]  # scanning and cascade tree counts

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    @property
    def fuses(self) -> bool:
        return len(self.values) > 1

    def on_one_core(self) -> "Plan":
        """Gives the same results."""
        return replace(
            self,
            selector=clone(self.selector).set_params(n_jobs=1),
            forest=clone(self.forest).set_params(n_jobs=1, device="cpu"),
        )


@dataclass
class FoldResult(Saveable):
    """What one task found. The dicts are by model name."""

    rows: np.ndarray  # the tested samples that have this modality
    proba: dict[str, np.ndarray] = field(default_factory=dict)
    inner_accuracy: dict[str, float] = field(default_factory=dict)
    held_out: dict[str, np.ndarray] = field(default_factory=dict)  # inner-fold vectors, where they sharpen the fusion
    features: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # columns and importances
    weights: dict[str, Any] = field(default_factory=dict)  # of our model

    def add(self, name: str, proba: np.ndarray, inner_accuracy: float) -> None:
        self.proba[name], self.inner_accuracy[name] = proba, float(inner_accuracy)


def sweep_name(scan_trees: int, cascade_trees: int) -> str:
    return f"{OURS} {scan_trees}/{cascade_trees}"


def _score_forest(plan: Plan, training: Training, selected: np.ndarray, result: FoldResult) -> None:
    model = ModalityModel(plan.forest, training, plan.n_classes)
    forest, held_out = model.estimator_, model.weigh(plan.forest, training, len(plan.y))
    result.add(OURS, model.proba(selected), model.accuracy_)
    result.add(PUBLISHED, model.proba(selected, lambda X: forest.voter_proba(X)[0]), model.voter_accuracies_[0])
    result.features[OURS] = model.used()
    result.weights = {
        "windows": np.asarray(forest.windows_),
        "hum": forest.hum_,
        "alpha": forest.alpha_,
        "beta": forest.beta_,
        "voters": list(forest.voter_names_),
        "voter_weights": forest.voter_weights_,
        "voter_sharpness": forest.voter_sharpness_,
        "voter_accuracies": model.voter_accuracies_,
    }
    for scan_trees, cascade_trees in plan.sweep:
        resized = clone(plan.forest).set_params(n_trees=scan_trees, n_cascade_trees=cascade_trees)
        with stage("tree sweep"):
            other = fit_clone(resized, training.whole, plan.seed)
        other.vote_ = forest.vote_  # the inner folds use few trees whatever the count, so they would only repeat
        result.add(sweep_name(scan_trees, cascade_trees), model.proba(selected, other.predict_proba), model.accuracy_)
    if plan.fuses:
        result.held_out = {name: held_out for name in result.proba if name != PUBLISHED}


def _score_others(
    plan: Plan, estimators: dict[str, Any], training: Training, X_test: np.ndarray, result: FoldResult
) -> None:
    for name, estimator in estimators.items():
        with stage(name):
            model = ModalityModel(estimator, training, plan.n_classes)
            if plan.fuses:
                result.held_out[name] = model.weigh(estimator, training, len(plan.y))
            result.add(name, model.proba(X_test[:, model.columns_]), model.accuracy_)
        if name in plan.rivals and hasattr(model.estimator_, "feature_importances_"):
            result.features[name] = model.used()


class Prepared(NamedTuple):
    """A task with all done that needs no deep forest."""

    training: Training
    selected_test: np.ndarray
    others: FoldResult


def prepare_task(plan: Plan, task: Task) -> Prepared:
    fold, name, forest = plan.folds[task.fold], task.modality, plan.forest
    rows = plan.rows[name]
    samples = Samples(plan.values[name], plan.y[rows], plan.groups[rows], rows)
    train, tested = samples.take(np.flatnonzero(np.isin(rows, fold.train))), np.isin(rows, fold.test)
    X_test, others = samples.X[tested], FoldResult(rows[tested])
    with stage(name):
        training = select(name, train, plan.selector, plan.inner_folds, plan.seed)
        shared = {"device": forest.device, "n_jobs": forest.n_jobs, "random_state": plan.seed}
        fewest = min(len(part.y) for part, _ in training.inner)
        _score_others(plan, baselines(fewest, n_estimators=forest.n_trees, **shared), training, X_test, others)
        if plan.rivals:
            unselected = select(name, train, clone(plan.selector).set_params(budget=None), plan.inner_folds, plan.seed)
            _score_others(plan, plan.rivals, unselected, X_test, others)
    return Prepared(training, X_test[:, training.selector.columns_], others)


def finish_task(plan: Plan, task: Task, prepared: Prepared) -> FoldResult:
    training, selected_test, others = prepared
    result = FoldResult(others.rows)
    with stage(task.modality):
        _score_forest(plan, training, selected_test, result)
    result.proba |= others.proba
    result.inner_accuracy |= others.inner_accuracy
    result.held_out |= others.held_out
    result.features |= others.features
    return result


def run_task(plan: Plan, task: Task) -> FoldResult:
    return finish_task(plan, task, prepare_task(plan, task))

"""A finished study: the tasks' results fused, scored and laid out as tables."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mlwgpu.omics.fold import MAJORITY, OURS, FoldResult, Plan, Task, sweep_name
from mlwgpu.omics.fusion import fit_sharpness, fuse, fusion_weights
from mlwgpu.study.metrics import Scores, accuracy_gain, score_classes, share_correct
from mlwgpu.study.predictions import prediction_frame


class Study:
    """The out-of-fold results of `evaluate`.

    Attributes
    ----------
    scores : by model name, the fused `Scores`. Ours is "mlwgpu".
    modality_scores : by modality, then by model name, the `Scores` on the samples that have the modality.
    sweep : by (scanning, cascade) tree counts, the fused `Scores`.
    majority_class, majority_rate : the commonest class among the tested samples, and its share.
    gain : our accuracy less that share, with a paired interval. `beats_majority` says whether it excludes 0.
    """

    def __init__(
        self,
        plan: Plan,
        results: dict[Task, FoldResult],
        ids: pd.Index,
        classes: np.ndarray,
        columns: dict[str, pd.Index],
        resumed: int,
        forget: Callable[[], None],
    ) -> None:
        self._plan, self._results, self._columns = plan, results, columns
        self.ids, self.classes, self.resumed, self.forget = ids, classes, resumed, forget
        self.modalities, self.folds = list(columns), plan.folds
        self.n_repeats = plan.folds[-1].repeat + 1
        self.tested = np.unique(np.concatenate([fold.test for fold in plan.folds]))
        swept = {counts: sweep_name(*counts) for counts in plan.sweep}
        self._proba = {name: self._fused(name) for name in [*results[Task(0, self.modalities[0])].proba, MAJORITY]}
        self.scores = {name: self._score(proba) for name, proba in self._proba.items()}
        self.sweep = {counts: self.scores.pop(name) for counts, name in swept.items()}
        self.modality_scores = self._score_modalities()
        self._compare_with_majority()

    def _vectors(self, model: str, fold: int, modality: str) -> np.ndarray:
        """For the fold's test samples; NaN where one lacks the modality."""
        test, result = self.folds[fold].test, self._results[Task(fold, modality)]
        vectors = np.full((len(test), len(self.classes)), np.nan)
        commonest = np.eye(len(self.classes))[self._prior(fold).argmax()]
        vectors[np.searchsorted(test, result.rows)] = commonest if model == MAJORITY else result.proba[model]
        return vectors

    def _prior(self, fold: int) -> np.ndarray:
        y = self._plan.y[self.folds[fold].train]
        return np.bincount(y, minlength=len(self.classes)) / len(y)

    def _gamma(self, model: str, fold: int) -> np.ndarray:
        results = (self._results[Task(fold, modality)] for modality in self.modalities)
        return fusion_weights([1.0 if model == MAJORITY else result.inner_accuracy[model] for result in results])

    def _sharpness(self, model: str, fold: int) -> np.ndarray:
        """Empty for one modality, and for the published model, which is fused as published."""
        held_out = [self._results[Task(fold, modality)].held_out for modality in self.modalities]
        if model not in held_out[0]:
            return np.empty(0)
        return fit_sharpness(np.stack([each[model] for each in held_out]), self._gamma(model, fold), self._plan.y)

    def _out_of_fold(self, vectors_of: Callable[[int], np.ndarray]) -> np.ndarray:
        """(repeats, samples, classes), with NaN for a sample that was not predicted."""
        proba = np.full((self.n_repeats, len(self.ids), len(self.classes)), np.nan)
        for number, fold in enumerate(self.folds):
            proba[fold.repeat, fold.test] = vectors_of(number)
        return proba

    def _fused(self, model: str) -> np.ndarray:
        def of_fold(fold: int) -> np.ndarray:
            vectors = np.stack([self._vectors(model, fold, modality) for modality in self.modalities])
            return fuse(vectors, self._gamma(model, fold), self._prior(fold), self._sharpness(model, fold))

        return self._out_of_fold(of_fold)

    def _alone(self, model: str, modality: str) -> np.ndarray:
        return self._out_of_fold(lambda fold: self._vectors(model, fold, modality))

    def _score(self, proba: np.ndarray, rows: np.ndarray | None = None) -> Scores:
        rows = self.tested if rows is None else rows
        plan = self._plan
        where = {"device": plan.forest.device, "n_jobs": plan.forest.n_jobs}
        return score_classes(plan.y[rows], proba[:, rows], plan.groups[rows], plan.seed, **where)

    def _score_modalities(self) -> dict[str, dict[str, Scores]]:
        if not self._plan.fuses:
            return {self.modalities[0]: self.scores}
        found = {}
        for modality in self.modalities:
            alone = {model: self._alone(model, modality) for model in self.scores}
            rows = np.flatnonzero(np.isfinite(list(alone.values())).all(axis=(0, 1, 3)))
            if len(rows):
                found[modality] = {model: self._score(proba, rows) for model, proba in alone.items()}
        return found

    def _compare_with_majority(self) -> None:
        y, groups = self._plan.y[self.tested], self._plan.groups[self.tested]
        commonest = np.bincount(y).argmax()
        self.majority_class, self.majority_rate = self.classes[commonest], float(np.mean(y == commonest))
        correct = share_correct(y, self._proba[OURS][:, self.tested])
        self.gain = accuracy_gain(correct, y == commonest, groups, self._plan.seed)
        self.beats_majority = bool(self.gain.low > 0)

    @property
    def n_patients(self) -> int:
        return int(self._plan.groups.max()) + 1

    def class_counts(self) -> dict[str, int]:
        return dict(zip(map(str, self.classes), np.bincount(self._plan.y).tolist(), strict=True))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: values.shape for name, values in self._plan.values.items()}

    def predictions(self) -> pd.DataFrame:
        """A row for each tested sample and repeat: our model's answer in full, then each other model's class."""
        parts = []
        for fold in self.folds:
            ids, at = self.ids[fold.test], (fold.repeat, fold.test)
            facts = {"repeat": fold.repeat + 1, "fold": fold.number + 1, "label": self.classes[self._plan.y[fold.test]]}
            others = {name: self.classes[self._proba[name][at].argmax(axis=1)] for name in self.scores if name != OURS}
            ours = prediction_frame(self._proba[OURS][at], self.classes, ids)
            parts.append(pd.concat([pd.DataFrame(facts, ids), ours, pd.DataFrame(others, ids)], axis=1))
        order = np.argsort(np.concatenate([fold.repeat * len(self.ids) + fold.test for fold in self.folds]))
        return pd.concat(parts).iloc[order].rename_axis("id")

    def features(self) -> pd.DataFrame:
        """Every column that a model used in some fold. Importance is the mean over all folds, with 0 where unused."""
        parts = []
        for model in self._results[Task(0, self.modalities[0])].features:
            for modality, names in self._columns.items():
                used = (self._results[Task(fold, modality)].features[model] for fold in range(len(self.folds)))
                columns, importances = map(np.concatenate, zip(*used, strict=True))
                unique, position, times = np.unique(columns, return_inverse=True, return_counts=True)
                part = {
                    "feature": names[unique],
                    "modality": modality,
                    "model": model,
                    "importance": np.bincount(position, importances, len(unique)) / len(self.folds),
                    "times_selected": times,
                    "share_selected": times / len(self.folds),
                }
                parts.append(pd.DataFrame(part).sort_values("importance", ascending=False, kind="stable"))
        return pd.concat(parts, ignore_index=True)

    def weights(self) -> dict[str, dict[str, Any]]:
        """Our model's weights in each modality, as means over the folds."""
        folds = range(len(self.folds))
        gamma = np.mean([self._gamma(OURS, fold) for fold in folds], axis=0)
        found = {}
        for modality, share in zip(self.modalities, gamma, strict=True):
            results = [self._results[Task(fold, modality)] for fold in folds]
            found[modality] = {
                "gamma": float(share),
                "inner_accuracy": float(np.mean([result.inner_accuracy[OURS] for result in results])),
                "selected_columns": float(np.mean([len(result.features[OURS][0]) for result in results])),
                **_mean_weights([result.weights for result in results]),
            }
        return found

    def figures(self) -> dict[str, Any]:
        """Every figure, as plain values for JSON."""

        def of_model(name: str) -> dict[str, Any]:
            alone = {modality: by[name].as_json(self.classes) for modality, by in self.modality_scores.items()}
            return {**self.scores[name].as_json(self.classes), "modalities": alone}

        return {
            "samples": len(self.ids),
            "patients": self.n_patients,
            "tested": len(self.tested),
            "classes": self.class_counts(),
            "majority_class": self.majority_class,
            "majority_rate": self.majority_rate,
            "gain_over_majority": self.gain._asdict(),
            "beats_majority": self.beats_majority,
            "models": {name: of_model(name) for name in self.scores},
            "weights": self.weights(),
            "tree_sweep": [
                {"scan_trees": scan, "cascade_trees": cascade, **scores.as_json(self.classes)}
                for (scan, cascade), scores in self.sweep.items()
            ],
            "resumed_fits": self.resumed,
        }


def _mean_weights(by_fold: list[dict[str, Any]]) -> dict[str, Any]:
    """A fold that selected very few columns has fewer windows; the means take the folds with the commonest number."""
    counts = [len(weights["windows"]) for weights in by_fold]
    alike = [weights for weights, count in zip(by_fold, counts, strict=True) if count == np.bincount(counts).argmax()]
    means = {key: np.mean([weights[key] for weights in alike], axis=0) for key in alike[0] if key != "voters"}
    return {**means, "windows": means["windows"].round().astype(int), "voters": alike[0]["voters"]}

"""The metabolite study: cross-validate by molecule, fit on every row, then score an independent list."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlwgpu.hierarchy.classifier import HierarchicalClassifier, Stage
from mlwgpu.hierarchy.embedding import PCAEmbedding, TSNEEmbedding
from mlwgpu.hierarchy.lists import MoleculeList
from mlwgpu.hierarchy.metabolites import MetaboliteClassifier
from mlwgpu.hierarchy.recipe import Recipe
from mlwgpu.hierarchy.scoring import UNTRAINED, HierarchyScores, class_numbers, score_hierarchy, stage_name
from mlwgpu.hierarchy.tree import LabelTree
from mlwgpu.profiling import stage as profiled_stage
from mlwgpu.progress import progress_bar
from mlwgpu.study.folds import Fold, class_sizes, stratified_folds
from mlwgpu.study.metrics import Estimate, Scores, accuracy_gain, score_classes, share_correct
from mlwgpu.study.predictions import prediction_frame
from mlwgpu.study.record import versions


@dataclass(frozen=True)
class StageView:
    """What one stage of the final model looks at."""

    name: str
    gains: pd.Series  # of the kept descriptors, in bits, best first
    method: str
    points: np.ndarray  # two coordinates for each of its training rows
    branches: np.ndarray  # and the name of the row's true branch


@dataclass(frozen=True)
class IndependentResult:
    molecules: MoleculeList
    scores: HierarchyScores
    seen: pd.DataFrame  # its rows whose molecule is in the training list too
    unseen_scores: HierarchyScores | None  # on the other rows


@dataclass(frozen=True)
class HierarchyStudy:
    recipe: Recipe
    n_folds: int
    molecules: MoleculeList
    conflicts: pd.DataFrame
    model: MetaboliteClassifier
    scores: HierarchyScores
    flat: Scores
    gain_over_flat: Estimate
    views: list[StageView]
    independent: IndependentResult | None
    predictions: pd.DataFrame

    @property
    def leaves(self) -> Scores:
        assert self.scores.leaves is not None  # a training list has rows at two leaves or more
        return self.scores.leaves

    @property
    def beats_majority(self) -> bool:
        return self.leaves.accuracy.low > self.scores.majority

    def versions(self) -> dict[str, str]:
        used = ["rdkit", "mordredcommunity"] * (self.model.descriptors == "mordred")
        used += ["torch"] * (self.recipe.classifier == "network") + ["openTSNE"] * (self.recipe.embedding == "tsne")
        return versions(*used)

    def left_out(self) -> pd.DataFrame:
        lists = [self.molecules] + ([self.independent.molecules] if self.independent else [])
        return pd.concat([one.left_out.reset_index().assign(file=one.source) for one in lists])

    def gains(self) -> pd.DataFrame:
        each = pd.concat([view.gains for view in self.views], keys=[view.name for view in self.views])
        return each.rename_axis(["stage", "descriptor"]).reset_index(name="gain_bits")

    def as_json(self) -> dict[str, Any]:
        figures = {
            "seed": self.recipe.seed,
            "settings": {**asdict(self.recipe), "folds": self.n_folds, "descriptors": self.model.descriptors},
            "classes": self.model.classes_,
            "rows": len(self.molecules.kept),
            "rows_left_out": len(self.molecules.left_out),
            "molecules": self.molecules.kept["molecule"].nunique(),
            "molecules_with_conflicting_labels": len(self.conflicts),
            "cross_validated": self._scores_json(self.scores),
            "flat": self.flat.as_json(self.model.classes_),
            "gain_over_flat": self.gain_over_flat._asdict(),
            "versions": self.versions(),
        }
        if test := self.independent:
            figures["independent"] = {**self._scores_json(test.scores), "rows_seen_in_training": len(test.seen)}
            figures["independent_unseen"] = test.unseen_scores and self._scores_json(test.unseen_scores)
        return figures

    def _scores_json(self, scores: HierarchyScores) -> dict[str, Any]:
        stages = [{**vars(stage), "accuracy": stage.accuracy._asdict()} for stage in scores.stages]
        return {
            **vars(scores),
            "stages": stages,
            "leaves": scores.leaves and scores.leaves.as_json(self.model.classes_),
        }


def evaluate_hierarchy(
    molecules: MoleculeList,
    tree: Any,
    recipe: Recipe | None = None,
    n_folds: int = 5,
    independent: MoleculeList | None = None,
    cache: bool = True,
    verbose: bool = False,
) -> HierarchyStudy:
    """Labels are checked first, since descriptors may take minutes."""
    recipe, tree = recipe or Recipe(), LabelTree.of(tree)
    molecules.warn_of_problems()
    nodes, groups = tree.find(molecules.kept["label"]), molecules.kept["molecule"].to_numpy()
    labels, leaves = np.array(tree.names)[nodes], tree.ends(nodes)
    folds = molecule_folds(labels, np.isin(nodes, leaves), groups, n_folds, recipe.seed)
    if independent is not None:
        _keep_trained_labels(independent, tree, leaves)

    with profiled_stage("descriptors"):
        descriptors = molecules.descriptors(cache, recipe.n_jobs, verbose)
    X, kind = descriptors.to_numpy(), "mordred" if molecules.padel is None else "padel"
    model = MetaboliteClassifier(recipe.build(tree), descriptors=kind, cache=cache)
    with progress_bar("Fitting", 2 * n_folds + 1, show=verbose) as advance:
        hierarchy = model.fit_described(descriptors, labels, groups).hierarchy_
        advance(1)
        by_stage = held_out_stages(recipe.build(tree), X, labels, groups, folds, advance)
        y = class_numbers(tree, hierarchy.leaves_, nodes)
        at_leaf = y >= 0
        leaf_folds = [fold._replace(train=fold.train[at_leaf[fold.train]]) for fold in folds]
        flat = held_out_stages(recipe.build(None), X, y, groups, leaf_folds, advance)[0][at_leaf]

    fold_numbers = np.zeros(len(X), dtype=int)
    for fold in folds:
        fold_numbers[fold.test] = fold.number + 1
    predictions = [predicted_rows(hierarchy, by_stage, molecules).assign(fold=fold_numbers.astype(str))]
    test = None
    if independent is not None:
        test_stages = model.stage_proba(independent.descriptors(cache, recipe.n_jobs, verbose))
        test = _score_independent(hierarchy, test_stages, independent, groups, recipe.seed)
        predictions.append(predicted_rows(hierarchy, test_stages, independent).assign(fold="independent"))
    right = (hierarchy.route(by_stage) == labels)[at_leaf]
    return HierarchyStudy(
        recipe=recipe,
        n_folds=n_folds,
        molecules=molecules,
        conflicts=conflicting_labels(molecules.kept, tree),
        model=model,
        scores=score_hierarchy(hierarchy, by_stage, nodes, groups, recipe.seed),
        flat=score_classes(y[at_leaf], flat, groups[at_leaf], recipe.seed),
        gain_over_flat=accuracy_gain(right, share_correct(y[at_leaf], flat), groups[at_leaf], recipe.seed),
        views=[_view(stage, tree, descriptors, nodes) for stage in hierarchy.stages_],
        independent=test,
        predictions=pd.concat(predictions),
    )


def molecule_folds(labels: np.ndarray, at_leaf: np.ndarray, groups: np.ndarray, n_folds: int, seed: int) -> list[Fold]:
    """Every leaf needs a molecule for each fold. Rarer labels that name only a group go wherever they fall."""
    if len(set(labels[at_leaf])) < 2:
        raise ValueError(f"Two leaves of the tree need rows, and only {str(labels[at_leaf][0])!r} has any.")
    rare = class_sizes(labels, groups)[labels].to_numpy() < n_folds
    commonest = class_sizes(labels[at_leaf], groups[at_leaf]).idxmax()
    return stratified_folds(np.where(rare & ~at_leaf, commonest, labels), n_folds, 1, groups, seed)


def held_out_stages(
    model: HierarchicalClassifier,
    X: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    folds: list[Fold],
    advance: Callable[[float], None] = lambda amount: None,
) -> list[np.ndarray]:
    """`stage_proba` for every row, from the fit that did not see its molecule."""
    parts = []
    for fold in folds:
        model.fit(X[fold.train], labels[fold.train], groups=groups[fold.train])
        parts.append(model.stage_proba(X[fold.test]))
        advance(1)
    if len({tuple(proba.shape[1] for proba in part) for part in parts}) > 1:
        raise ValueError("One fold took every molecule of a class. Merge or drop the smallest class, or change --seed.")
    order = np.argsort(np.concatenate([fold.test for fold in folds]))
    return [np.vstack(stage)[order] for stage in zip(*parts, strict=True)]


def predicted_rows(model: HierarchicalClassifier, by_stage: list[np.ndarray], molecules: MoleculeList) -> pd.DataFrame:
    """The kept rows' names and labels, the predicted leaf, and each leaf's probability."""
    rows = molecules.kept[["name", "label"]]
    return rows.join(
        prediction_frame(model.multiply_paths(by_stage), model.classes_, rows.index, model.route(by_stage))
    )


def conflicting_labels(rows: pd.DataFrame, tree: LabelTree) -> pd.DataFrame:
    """Molecules listed under different branches. A group and a label within it agree."""
    repeated = rows[rows["molecule"].duplicated(keep=False)]
    conflicts = [
        (same["name"].iloc[0], ", ".join(map(str, same.index)), ", ".join(same["label"]))
        for _, same in repeated.assign(node=tree.find(repeated["label"])).groupby("molecule", sort=False)
        if len(tree.ends(same["node"].to_numpy())) > 1
    ]
    return pd.DataFrame(conflicts, columns=["name", "rows", "labels"])


def _keep_trained_labels(molecules: MoleculeList, tree: LabelTree, leaves: np.ndarray) -> None:
    labels = molecules.kept["label"]
    untrained = labels[class_numbers(tree, leaves, tree.find(labels)) == UNTRAINED]
    molecules.leave_out(molecules.rows["label"].isin(untrained), "no training row has its label")
    molecules.warn_of_problems()


def _score_independent(
    model: HierarchicalClassifier, by_stage: list[np.ndarray], molecules: MoleculeList, trained: np.ndarray, seed: int
) -> IndependentResult:
    rows = molecules.kept
    nodes, groups = model.tree_.find(rows["label"]), rows["molecule"].to_numpy()
    new = ~rows["molecule"].isin(trained).to_numpy()
    unseen = None
    if new.any():
        unseen = score_hierarchy(model, [proba[new] for proba in by_stage], nodes[new], groups[new], seed)
    scores = unseen if unseen and new.all() else score_hierarchy(model, by_stage, nodes, groups, seed)
    return IndependentResult(molecules, scores, rows.loc[~new, ["name", "label"]], unseen)


def _view(stage: Stage, tree: LabelTree, descriptors: pd.DataFrame, nodes: np.ndarray) -> StageView:
    branches, fitted = tree.branches(stage.node, nodes), stage.estimator
    if isinstance(fitted.embedding_, TSNEEmbedding):
        method, points = "t-SNE", fitted.embedding_.embedding_
    else:
        columns = fitted.selected_columns(descriptors.to_numpy()[branches >= 0])
        method, points = "PCA", np.asarray(PCAEmbedding(random_state=0).fit_transform(columns))
    kept = fitted.selector_.selected_
    gains = pd.Series(fitted.selector_.scores_[kept], descriptors.columns[kept])
    flat_if_needed = np.pad(points, [(0, 0), (0, 1)])[:, :2]
    return StageView(
        stage_name(tree, stage.node), gains, method, flat_if_needed, np.array(tree.names)[branches[branches >= 0]]
    )

"""The page of a metabolite study."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mlwgpu.hierarchy.evaluation import HierarchyStudy, IndependentResult, StageView
from mlwgpu.hierarchy.lists import FILTERED
from mlwgpu.hierarchy.scoring import HierarchyScores
from mlwgpu.report.classification import add_errors, scores_frame
from mlwgpu.report.page import COLOURS, Page, Section
from mlwgpu.report.plots import add_legend, draw_bars, short

_STAGES_DRAWN = 12
_DESCRIPTORS_DRAWN = 12
_ROWS_LISTED = 200


def hierarchy_page(study: HierarchyStudy) -> Page:
    cards: dict[str, Any] = {"Leaves, end to end": study.leaves.accuracy, "Flat baseline": study.flat.accuracy}
    if study.independent and study.independent.unseen_scores and study.independent.unseen_scores.leaves:
        cards["Independent, new molecules"] = study.independent.unseen_scores.leaves.accuracy
    cards |= {"Commonest class": study.scores.majority, "Molecules": study.molecules.kept["molecule"].nunique()}
    page = Page("Molecules by label tree", answer(study), cards, doubtful=not study.beats_majority)
    _add_accuracy(page.section("Accuracy"), study)
    if study.independent:
        _add_independent(page.section("The independent list"), study.independent, study.model.classes_.tolist())
    _add_views(page.section("What each stage sees"), study.views)
    _add_rows(page.section("Rows and molecules"), study)
    page.section("Settings").facts(_settings(study))
    return page


def answer(study: HierarchyStudy) -> str:
    accuracy, gain = study.leaves.accuracy, study.gain_over_flat
    found = f"{accuracy.value:.1%} of held-out rows reach the right leaf ({accuracy.low:.1%} to {accuracy.high:.1%})"
    if not study.beats_majority:
        return f"{found}, which is not clearly better than naming the commonest class ({study.scores.majority:.1%})."
    verdict = "better than" if gain.low > 0 else "worse than" if gain.high < 0 else "about as well as"
    return f"{found}. The hierarchy does {verdict} one flat classifier ({study.flat.accuracy.value:.1%})."


def accuracy_frame(study: HierarchyStudy) -> pd.DataFrame:
    """Each stage, the leaves, the formula and the baseline, cross-validated and on the independent list."""
    frame = pd.DataFrame(
        {
            "Accuracy": [
                *(f"Stage: {stage.name}" for stage in study.scores.stages),
                *("Leaves, end to end", "The paper's formula", "Flat baseline"),
            ],
            "Cross-validated": [*_accuracies(study.scores), study.flat.accuracy],
        }
    )
    if test := study.independent:
        frame["Independent"] = [*_accuracies(test.scores), np.nan]
        if len(test.seen) and test.unseen_scores:
            frame["Independent, new molecules"] = [*_accuracies(test.unseen_scores), np.nan]
    return frame


def _accuracies(scores: HierarchyScores) -> list[Any]:
    leaves = scores.leaves.accuracy if scores.leaves else np.nan
    return [*(stage.accuracy for stage in scores.stages), leaves, scores.formula]


def _add_accuracy(section: Section, study: HierarchyStudy) -> None:
    scores, leaves = study.scores, study.leaves
    section.text(
        f"Each row was predicted by a model that had not seen its molecule, in {study.n_folds} folds. Scaling, "
        "selection and any embedding were fitted inside each fold. "
        "The model sorts molecules; it does not diagnose patients."
    )
    frame = accuracy_frame(study)
    frame.insert(1, "Chooses among", [short(", ".join(stage.branches), 60) for stage in scores.stages] + [""] * 3)
    frame.insert(2, "Rows", [stage.rows for stage in scores.stages] + [scores.leaf_rows] * 3)
    frame.insert(
        3, "Commonest", [*(stage.majority for stage in scores.stages), scores.majority, np.nan, scores.majority]
    )
    section.table(frame, "Accuracy, with 95% intervals", highlight=(len(scores.stages),))
    gain = study.gain_over_flat
    section.text(
        "A stage is scored on the rows that truly belong to it. The paper's formula multiplies the stages' accuracies "
        "as if their errors were independent, whereas the end-to-end figure counts right leaves. On the same folds, "
        f"the hierarchy's gain over the flat baseline is {gain.value:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})."
    )
    section.table(scores_frame({"Hierarchy": leaves, "Flat baseline": study.flat}), "Scores on the leaves")
    add_errors(section, "Hierarchy", leaves, study.model.classes_.tolist())


def _add_independent(section: Section, test: IndependentResult, classes: list[object]) -> None:
    rows = len(test.molecules.kept)
    section.text(f"The model fitted on the whole training list predicted {rows:,} rows of {test.molecules.source}.")
    if len(test.seen):
        section.note(
            f"Rows whose molecule is in the training list: {len(test.seen):,} of {rows:,}. They are not an independent "
            "test, so the figures for new molecules leave them out."
        )
        _add_listing(section, test.seen.reset_index(), "Rows seen in training")
    if test.unseen_scores and test.unseen_scores.leaves:
        add_errors(section, "New molecules", test.unseen_scores.leaves, classes)


def _add_views(section: Section, views: list[StageView]) -> None:
    section.text(
        "These come from the model fitted on every row. The descriptors were chosen with the same rows' labels, so "
        "the maps show more separation than new molecules will. descriptors.csv has every stage's full ranking."
    )
    for view in views[:_STAGES_DRAWN]:
        with section.figure(f"Stage “{view.name}”: {view.method} of its {len(view.gains):,} descriptors.") as figure:
            _draw_map(figure.subplots(), view)
        best = view.gains.head(_DESCRIPTORS_DRAWN)
        with section.figure(f"Stage “{view.name}”: the most informative descriptors.") as figure:
            draw_bars(figure.subplots(), list(best.index), best.tolist(), "Information gain, bits")


def _draw_map(axes: Axes, view: StageView) -> None:
    names, numbers = np.unique(view.branches, return_inverse=True)
    order = np.random.default_rng(0).permutation(len(numbers))  # so that no branch is drawn over the others
    colours = np.array(COLOURS)[numbers % len(COLOURS)]
    size = float(np.clip(4000 / len(numbers), 4, 28))
    across, up = view.points[order].T
    axes.scatter(across, up, c=colours[order], s=size, alpha=0.7, linewidths=0, rasterized=True)
    axes.set(xlabel=f"{view.method} 1", ylabel=f"{view.method} 2", xticks=[], yticks=[])
    if len(names) <= len(COLOURS):
        marks: Any = {axes.scatter([], [], color=COLOURS[at], s=20): short(name, 14) for at, name in enumerate(names)}
        add_legend(axes, marks, loc="center left", bbox_to_anchor=(1, 0.5))


def _add_rows(section: Section, study: HierarchyStudy) -> None:
    molecules, left_out = study.molecules, study.left_out()
    filtered = (molecules.rows["problem"] == FILTERED).sum()
    section.facts(
        {
            "File": molecules.source,
            "Rows used": f"{len(molecules.kept):,} of {len(molecules.rows):,}",
            "Rows that fail the filter": filtered,
            "Rows labelled only with a group": len(molecules.kept) - study.scores.leaf_rows,
            "Distinct molecules": molecules.kept["molecule"].nunique(),
        }
    )
    if len(faults := left_out[left_out["problem"] != FILTERED]):
        section.note(f"Rows that could not be used: {len(faults):,}. left_out.csv lists them all.")
        _add_listing(section, faults, "Rows that could not be used")
    if len(study.conflicts):
        section.note(
            f"Molecules listed under different branches: {len(study.conflicts):,}. Their rows were kept, in one fold "
            "each, and no model can get all of them right."
        )
        _add_listing(section, study.conflicts, "Molecules with conflicting labels")


def _add_listing(section: Section, frame: pd.DataFrame, caption: str) -> None:
    cut = f" (the first {_ROWS_LISTED})" if len(frame) > _ROWS_LISTED else ""
    section.table(frame.head(_ROWS_LISTED).rename(columns=str.capitalize), caption + cut, folded=len(frame) > 10)


def _settings(study: HierarchyStudy) -> dict[str, Any]:
    recipe = study.recipe
    size = f"{recipe.epochs:,} epochs" if recipe.classifier == "network" else f"{recipe.n_trees:,} trees"
    return {
        "Descriptors": f"{len(study.model.descriptor_names_):,}, from {study.model.descriptors}",
        "Kept in a stage": f"at most {recipe.max_features:,}" if recipe.max_features else "all that gain anything",
        "Embedding": recipe.embedding + f", {recipe.n_components} components" * (recipe.embedding != "none"),
        "Classifier": f"{recipe.classifier}, {size}",
        "Routing": recipe.routing,
        "Seed": str(recipe.seed),
        "Versions": ", ".join(f"{name} {number}" for name, number in study.versions().items()),
    }

"""The multi-omics study's report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mlwgpu.io.log import ReadLog
from mlwgpu.omics.fold import MAJORITY, OURS, PUBLISHED
from mlwgpu.omics.results import Study
from mlwgpu.report.classification import add_errors, per_class_frame, scores_frame
from mlwgpu.report.page import Page, Section
from mlwgpu.report.plots import draw_bars, draw_estimates
from mlwgpu.report.reading import add_reading, add_settings
from mlwgpu.study.metrics import Scores
from mlwgpu.study.record import versions

_TITLES = {
    PUBLISHED: "Published MLW-gcForest",
    "svm": "SVM",
    "knn": "k-nearest neighbours",
    "logistic_regression": "Logistic regression",
    "random_forest": "Random forest",
    MAJORITY: "Commonest class",
    "hlr": "HLR",
    "lasso": "Lasso",
    "elastic_net": "Elastic net",
    "ridge": "Ridge (top k)",
    "logistic": "Plain logistic (top k)",
    "ann": "Neural network (top k)",
}
_TOP_FEATURES = 15


def model_title(name: str) -> str:
    return _TITLES.get(name, name)


def answer(study: Study, target: str) -> str:
    value, low, high = study.scores[OURS].accuracy
    accuracy = f"{value:.1%} accuracy (95% interval {low:.1%} to {high:.1%})"
    rival = f"{study.majority_class}, {study.majority_rate:.1%}"
    if study.beats_majority:
        return f"mlwgpu predicts {target} with {accuracy}, ahead of the commonest class ({rival})."
    within = ", within chance variation" if value > study.majority_rate else ""
    return f"mlwgpu predicts {target} no better than the commonest class ({rival}): it reaches {accuracy}{within}."


def omics_page(study: Study, target: str, log: ReadLog, settings: Mapping[str, Any]) -> Page:
    ours = study.scores[OURS]
    cards = {
        "Accuracy": ours.accuracy,
        "Commonest class": study.majority_rate,
        "Macro F1": ours.f1,
        "AUC": ours.auc,
        "Samples tested": len(study.tested),
    }
    page = Page(f"Multi-omics study of {target}", answer(study, target), cards, doubtful=not study.beats_majority)
    features = study.features()
    _models(page.section("Models"), study)
    if len(study.modalities) > 1:
        _modalities(page.section("Modalities"), study)
    _errors(page.section("Errors by class"), study, [OURS, *features["model"].unique()])
    _features(page.section("Top features"), study, features)
    _weights(page.section("Weights"), study)
    if study.sweep:
        _sweep(page.section("Tree counts"), study)
    _data(page.section("Data"), study, log)
    add_settings(page.section("Settings"), settings, versions())
    return page


def _titled(scores: Mapping[str, Scores]) -> dict[str, Scores]:
    return {model_title(name): one for name, one in scores.items()}


def _design(study: Study) -> str:
    if len(study.folds) == 1:
        return f"The models were trained on the given {len(study.folds[0].train):,} samples and tested on the others."
    repeated = f", repeated {study.n_repeats} times" if study.n_repeats > 1 else ""
    return (
        f"Every sample was predicted by models that had not seen its patient, in {len(study.folds) // study.n_repeats} "
        f"stratified folds{repeated}."
    )


def _models(section: Section, study: Study) -> None:
    ours, (gain, low, high) = study.scores[OURS], study.gain
    section.text(
        f"{_design(study)} Imputation, feature selection and all weights were fitted on the training part alone. "
        f"mlwgpu's accuracy differs from the commonest class's by {gain:+.3f} (95% interval {low:+.3f} to {high:+.3f})."
    )
    if not study.beats_majority and ours.auc.low > 0.5:
        section.note(
            f"Its probabilities do rank the samples better than chance (AUC {ours.auc.value:.2f}), but not by enough "
            "to get clearly more of them right."
        )
    best = max(study.scores, key=lambda name: study.scores[name].accuracy.value)
    if best not in (OURS, MAJORITY):
        accuracy = study.scores[best].accuracy.value
        place = "within" if accuracy <= ours.accuracy.high else "above"
        section.text(f"{model_title(best)} scored highest, {accuracy:.3f}, which is {place} mlwgpu's interval.")
    caption = "All modalities fused" if len(study.modalities) > 1 else "Scores"
    section.table(scores_frame(_titled(study.scores)), f"{caption}, with 95% intervals", highlight=[0])
    section.text(
        "Precision, recall, F1 and AUC are means over the classes. HUM is the chance that one sample from each class "
        "is sorted into the right classes together; past six classes it is the mean AUC of pairs of classes. "
        "The published MLW-gcForest predicts as plain gcForest does; mlwgpu makes it one voter of several."
    )
    height = 0.9 + 0.27 * len(study.scores)
    for metric, title, chance in (("accuracy", "Accuracy", study.majority_rate), ("auc", "AUC", 0.5)):
        with section.figure(f"{title}, with 95% intervals. Dotted: the commonest class.", (4.9, height)) as figure:
            estimates = {name: getattr(one, metric) for name, one in _titled(study.scores).items()}
            draw_estimates(figure.subplots(), estimates, chance)


def _modalities(section: Section, study: Study) -> None:
    alone = study.modality_scores
    best = max(alone, key=lambda modality: alone[modality][OURS].accuracy.value)
    section.text(
        f"mlwgpu's best single modality is {best}, with accuracy {alone[best][OURS].accuracy.value:.3f}; fused, it has "
        f"{study.scores[OURS].accuracy.value:.3f}. A modality is scored on the samples that have it."
    )
    rows = [
        [model_title(name), *(by[name].accuracy for by in (*alone.values(), study.scores))] for name in study.scores
    ]
    section.table(pd.DataFrame(rows, columns=["Model", *alone, "Fused"]), "Accuracy", highlight=[0])
    for modality, scores in alone.items():
        caption = f"All scores on {modality} ({scores[OURS].per_class['samples'].sum():,} samples)"
        section.table(scores_frame(_titled(scores)), caption, highlight=[0], folded=True)


def _errors(section: Section, study: Study, plotted: list[str]) -> None:
    classes = list(study.classes)
    if study.n_repeats > 1:
        section.text("Curves and counts pool all repeats.")
    for name in dict.fromkeys([*plotted, PUBLISHED]):
        add_errors(section, model_title(name), study.scores[name], classes)
    rest = [name for name in study.scores if name not in (*plotted, PUBLISHED, MAJORITY)]
    frames = {model_title(name): per_class_frame(study.scores[name], classes) for name in rest}
    by_class = pd.concat(frames, names=["Model"]).reset_index("Model")
    section.table(by_class, "Baselines: scores by class", folded=True)


def _features(section: Section, study: Study, features: pd.DataFrame) -> None:
    section.text(
        "Importance is a column's share of its modality's model, as a mean over the folds. In brackets: in how many of "
        f"the {len(study.folds)} folds it was selected. features.csv lists every selected column."
    )
    if not study.beats_majority:
        section.note("As the model does not beat the commonest class, these columns may well be noise.")
    for (model, modality), table in features.groupby(["model", "modality"], sort=False):
        top = table.head(_TOP_FEATURES)
        if model == OURS:
            names = [f"{str(row.feature)[:22]} ({row.times_selected})" for row in top.itertuples()]
            with section.figure(f"{modality}: the leading columns.", (3.2, 0.8 + 0.19 * len(top))) as figure:
                draw_bars(figure.subplots(), names, list(top["importance"]), "Importance")
    columns = {"modality": "Modality", "feature": "Feature", "importance": "Importance", "times_selected": "Folds"}
    for model, table in features.groupby("model", sort=False):
        top = table.groupby("modality", sort=False).head(2 * _TOP_FEATURES)[list(columns)].rename(columns=columns)
        section.table(top, f"{model_title(str(model))}: the leading columns of each modality", folded=True)


def _weights(section: Section, study: Study) -> None:
    section.text(
        "Means over the folds. γ weighs the modalities by their accuracy in inner folds. Within a modality, voters are "
        "weighted by their inner-fold Brier score. In the scan, α weighs the random forest (RF) against the completely "
        "random one (CRF) by HUM, and β weighs the windows."
    )
    modalities, voters, windows = [], [], []
    for name, w in study.weights().items():
        modalities.append((name, round(w["selected_columns"]), w["inner_accuracy"], w["gamma"]))
        each_voter = zip(
            w["voters"], w["voter_accuracies"], w["voter_sharpness"], w["voter_weights"].round(3), strict=True
        )
        voters += [(name, *voter) for voter in each_voter]
        each_window = zip(w["windows"], *w["hum"].T, *w["alpha"].T, w["beta"], strict=True)
        windows += [(name, *window) for window in each_window]
    for caption, rows, columns in (
        ("Fusion", modalities, ["Columns selected", "Inner accuracy", "γ"]),
        ("Voters", voters, ["Voter", "Inner accuracy", "Sharpness", "Weight"]),
        ("Windows", windows, ["Window", "HUM RF", "HUM CRF", "α RF", "α CRF", "β"]),
    ):
        section.table(pd.DataFrame(rows, columns=["Modality", *columns]), caption)


def _sweep(section: Section, study: Study) -> None:
    section.text(
        "mlwgpu with other numbers of trees, on the same folds. The figures above do not use this table: taking its "
        "best row as the result would be optimistic."
    )
    scores = {f"{scan} / {cascade}": one for (scan, cascade), one in study.sweep.items()}
    section.table(scores_frame(scores, "Scanning / cascade trees"))


def _data(section: Section, study: Study, log: ReadLog) -> None:
    shapes = (f"{name}: {rows:,} samples by {columns:,} columns" for name, (rows, columns) in study.shapes().items())
    section.facts(
        {
            "Samples": f"{len(study.ids):,}, from {study.n_patients:,} patients",
            "Classes": "; ".join(f"{name}: {count:,}" for name, count in study.class_counts().items()),
            "Modalities": "; ".join(shapes),
        }
    )
    add_reading(section, log)

"""The report of the survival study."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mlwgpu.io.log import ReadLog
from mlwgpu.report import survival_plots as plots
from mlwgpu.report.page import Page, Section, format_value
from mlwgpu.report.plots import draw_bars, draw_estimates
from mlwgpu.report.reading import add_reading, add_settings
from mlwgpu.study.metrics import Estimate
from mlwgpu.survival.indices import COX, SVM
from mlwgpu.survival.links import Links
from mlwgpu.survival.study import CLINICAL, WITHOUT_IMAGES, SurvivalStudy
from mlwgpu.survival.validation import WHOLE

_TITLES = {SVM: "SVM on genes", COX: "Penalised Cox on genes", CLINICAL: "Cox on clinical columns"}
_MOST_DRAWN_FEATURES = 25
_SETS_A_POOL = 5
_GENES_AN_INDEX = 15


def title(name: str) -> str:
    return _TITLES.get(name, name)


def with_interval(estimate: Estimate) -> str:
    return f"{estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})"


def _verdict(gain: Estimate, higher: str, lower: str, unclear: str) -> str:
    return higher if gain.low > 0 else lower if gain.high < 0 else unclear


def _versus(gain: Estimate) -> str:
    return _verdict(gain, "better than", "worse than", "not clearly different from")


def _images_verdict(study: SurvivalStudy) -> str:
    scores = study.validation
    images = ~np.isin(study.model.index_names_, [SVM, COX])
    if not images.any():
        return "The images added nothing: no image index came through the screens."
    if not study.model.weights_[images].any():
        return "The images added nothing: their indices got no weight."
    if WITHOUT_IMAGES not in scores.gain:
        return "The image indices got all the weight."
    effect = _verdict(scores.gain[WITHOUT_IMAGES], "raised", "lowered", "did not clearly change")
    return f"The images {effect} it, from {scores.c_index[WITHOUT_IMAGES].value:.3f}."


def answer(study: SurvivalStudy) -> str:
    scores = study.validation
    whole = scores.c_index[WHOLE]
    first = f"The model has a C-index of {with_interval(whole)} on {len(study.predictions):,} validation patients"
    sentences = [first + ("." if whole.low > 0.5 else ", which is not clearly better than chance.")]
    sentences.append(_images_verdict(study))
    comparisons = [
        f"{_versus(scores.gain[name])} {rival} ({scores.c_index[name].value:.3f})"
        for name, rival in ((COX, "the genes' Cox model alone"), (CLINICAL, "the clinical columns"))
        if name in scores.gain and scores.gain[name].low < scores.gain[name].high  # not one and the same ranking
    ]
    if comparisons:
        sentences.append(f"The model is {', and '.join(comparisons)}.")
    return " ".join(sentences)


def survival_page(study: SurvivalStudy, log: ReadLog, settings: Mapping[str, Any], versions: Mapping[str, str]) -> Page:
    scores = study.validation
    cards = {"C-index": scores.c_index[WHOLE], f"AUC at {study.horizon:g}": scores.auc[WHOLE]}
    rivals = {COX: "C-index of Cox on genes", CLINICAL: "C-index of clinical Cox"}
    cards |= {heading: scores.c_index[name] for name, heading in rivals.items() if name in scores.c_index}
    page = Page("Radiogenomic survival study", answer(study), cards, doubtful=not scores.c_index[WHOLE].low > 0.5)
    _scores(page.section("Validation"), study)
    _curves(page.section("Risk groups"), study, " or ".join(settings["time"]))
    _steps(page.section("What each step left"), study)
    _images(page.section("Image features"), study)
    _modules(page.section("Gene modules"), study)
    if "pathways" in settings:
        _pathways(page.section("Pathways"), study)
    _weights(page.section("Weights and genes"), study)
    add_reading(page.section("Data"), log)
    add_settings(page.section("Settings"), settings, versions)
    return page


def _height(n_rows: int) -> float:
    return 0.9 + 0.3 * n_rows


def _scores(section: Section, study: SurvivalStudy) -> None:
    scores, seen = study.validation, study.predictions
    section.text(
        f"Every step was fitted on {len(study.training):,} patients with images ({study.training['event'].sum():,} "
        f"events). These scores are from {len(seen):,} other patients ({seen['event'].sum():,} events). Chance is 0.5. "
        "The 95% intervals resample the validation patients; the last column compares on the same resamples."
    )
    rows = [(title(name), c, scores.auc[name], scores.gain.get(name)) for name, c in scores.c_index.items()]
    auc = f"AUC at {study.horizon:g}"
    section.table(pd.DataFrame(rows, columns=["Risk", "C-index", auc, "Whole model's lead in C-index"]), highlight=(0,))
    for name, estimates in (("C-index", scores.c_index), (auc, scores.auc)):
        with section.figure(f"{name}, with 95% intervals.", (4.9, _height(len(rows)))) as figure:
            draw_estimates(figure.subplots(), {title(risk): one for risk, one in estimates.items()}, reference=0.5)


def _curves(section: Section, study: SurvivalStudy, time_name: str) -> None:
    scores = study.validation
    section.text("High risk means above the median of the training patients' out-of-fold risks.")
    caption = "Kaplan-Meier curves of the validation patients, with 95% bands. Ticks mark censoring."
    with section.figure(caption, (7.5, 4.6)) as figure:
        plots.draw_survival(figure, scores.groups, study.horizon, time_name)
    section.facts(
        {
            "Log-rank p": scores.log_rank_p,
            f"Accuracy of “high risk has the event by {study.horizon:g}”": with_interval(scores.accuracy),
            "Accuracy of always giving the commoner answer": scores.majority_rate,
        }
    )
    section.text("Both accuracies leave out the patients who were censored by then.")


def _steps(section: Section, study: SurvivalStudy) -> None:
    for note in study.notes:
        section.note(note)
    for kind, counts in study.model.counts_.items():
        section.table(pd.DataFrame(counts.items(), columns=["Step", "Left"]), kind.capitalize())


def _images(section: Section, study: SurvivalStudy) -> None:
    table = study.model.screen_.table_
    if table.empty:
        section.text(f"No feature passed the log-rank test at p < {study.model.screen_.log_rank_p:g}.")
        return
    section.text(
        "The features that passed the log-rank test. The screen uses uncorrected p-values; the adjusted ones "
        f"(Benjamini-Hochberg) allow for all the features tested, and the lowest is "
        f"{format_value(table['adjusted_p'].min())}. A low PH test p means that hazards are not proportional."
    )
    if len(modelled := table.dropna(subset="hazard_ratio").head(_MOST_DRAWN_FEATURES)):
        caption = "One Cox model of the features left by pruning, with 95% intervals. Those in bold were kept."
        with section.figure(caption, (8, _height(len(modelled)))) as figure:
            plots.draw_hazard_ratios(figure.subplots(), modelled)
    shown = {
        "Feature": table.index,
        "Log-rank p": table["log_rank_p"],
        "Adjusted p": table["adjusted_p"],
        "Hazard ratio": [Estimate(*row) for row in table[["hazard_ratio", "low", "high"]].to_numpy()],
        "Cox p": table["cox_p"],
        "PH test p": table["proportional_p"],
        "Result": np.select([table["selected"], table["distinct"]], ["kept", "dropped"], "correlated"),
    }
    section.table(pd.DataFrame(shown), highlight=set(np.flatnonzero(table["selected"])))


def _modules(section: Section, study: SurvivalStudy) -> None:
    model, wgcna = study.model, study.model.wgcna_
    sizes = np.bincount(wgcna.labels_)
    listed = ", ".join(f"{size:,}" for size in sizes[1:]) or "none"
    section.facts({"Modules": wgcna.n_modules_, "Their sizes": listed, "Genes in no module": sizes[0]})
    with section.figure("The most variable genes, clustered. Grey genes are in no module.", (10, 3.6)) as figure:
        plots.draw_dendrogram(figure, wgcna.linkage_, {"Tree cut": wgcna.unmerged_labels_, "Merged": wgcna.labels_})
    table = model.screen_.table_
    rows = np.argsort(~table["selected"].to_numpy(), kind="stable")[:_MOST_DRAWN_FEATURES]
    if len(rows) and wgcna.n_modules_:
        caption = f"Eigengenes against image features; * marks p < {model.link_p:g}. Only those in bold can be linked."
        with section.figure(caption, (min(10, 5.2 + 0.5 * wgcna.n_modules_), _height(len(rows)))) as figure:
            links = Links(study.links.r[rows], study.links.p[rows])
            plots.draw_links(figure, links, list(table.index[rows]), list(table["selected"].iloc[rows]), model.link_p)


def _pathways(section: Section, study: SurvivalStudy) -> None:
    if study.enrichment.empty:
        section.text("There was nothing to test: no module, or no gene of the network in any set.")
        return
    section.text(
        f"The {_SETS_A_POOL} strongest sets for each linked feature's pooled modules, and for each module, against "
        "all genes of the network. Rows with an adjusted p below 0.05 stand out. enrichment.csv has every set."
    )
    best = study.enrichment.groupby("pool", sort=False).head(_SETS_A_POOL)
    headings = {"pool": "Genes of", "set": "Set", "overlap": "Overlap", "size": "Set size"}
    headings |= {"fold": "Fold", "p": "p", "adjusted_p": "Adjusted p"}
    section.table(
        best[list(headings)].rename(columns=headings), highlight=set(np.flatnonzero(best["adjusted_p"] < 0.05))
    )


def _weights(section: Section, study: SurvivalStudy) -> None:
    model, names = study.model, [title(name) for name in study.model.index_names_]
    section.text(
        "The weights give the best C-index on the training patients, each predicted by indices that were screened and "
        "fitted without them." + " The paper's preset gives the Cox model no weight." * (model.preset == "paper")
    )
    with section.figure("The weights, which sum to 1.", (6, _height(len(names)))) as figure:
        draw_bars(figure.subplots(), names, list(model.weights_), "Weight")
    genes = study.coefficients.groupby("index", sort=False)
    columns = {"Index": names, "Weight": model.weights_, "Out-of-fold training C-index": model.held_out_c_index_}
    section.table(pd.DataFrame(columns | {"Genes": genes.size().loc[model.index_names_].to_numpy()}))
    for name, table in genes:
        strongest = table[["gene", "coefficient"]].head(_GENES_AN_INDEX).rename(columns=str.capitalize)
        section.table(strongest, f"{title(str(name))}: strongest genes (positive means more risk)", folded=True)

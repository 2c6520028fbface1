"""The files that a multi-omics study leaves, and its summary on the terminal."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from mlwgpu.cli.output import print_table, say
from mlwgpu.cli.results import print_answer, results_folder, settings_of
from mlwgpu.io.log import ReadLog
from mlwgpu.io.safe_csv import write_csv
from mlwgpu.omics.results import Study
from mlwgpu.profiling import stage
from mlwgpu.report.omics import answer, model_title, omics_page
from mlwgpu.study.record import versions

TABLES = ("predictions.csv", "features.csv")


def write_study(study: Study, target: str, log: ReadLog, options: dict[str, Any], out: Path) -> None:
    settings = settings_of(options)
    record = {"seed": options["seed"], "settings": settings, "reading": asdict(log), "versions": versions()}
    figures = {"target": target, **study.figures(), **record}
    with stage("report"), results_folder(out, omics_page(study, target, log, settings), figures) as draft:
        predictions, features = (draft / name for name in TABLES)
        write_csv(study.predictions(), predictions)
        write_csv(study.features(), features, index=False)


def print_study(study: Study, target: str, out: Path) -> None:
    alone = study.modality_scores if len(study.modalities) > 1 else {}
    rows = [
        (
            model_title(name),
            *(f"{scores[name].accuracy.value:.3f}" for scores in (*alone.values(), study.scores)),
            f"{fused.auc.value:.3f}",
        )
        for name, fused in study.scores.items()
    ]
    print_table(("Accuracy" if alone else "Model", *alone, "Fused" if alone else "Accuracy", "AUC"), rows)
    if study.resumed:
        say(f"Resumed: {study.resumed} fits were taken from an interrupted run.")
    print_answer(answer(study, target), out)

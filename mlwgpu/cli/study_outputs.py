"""The files that a multi-omics study leaves, and its summary on the terminal."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from mlwgpu.cli.output import print_table
from mlwgpu.io.atomic import atomic_folder
from mlwgpu.io.log import ReadLog
from mlwgpu.io.safe_csv import write_csv
from mlwgpu.omics.results import Study
from mlwgpu.profiling import stage
from mlwgpu.report.omics import answer, model_title, omics_page
from mlwgpu.study.record import to_json, versions

_NOT_SETTINGS = ("out", "profile", "quiet", "scheduler")


def write_study(study: Study, target: str, log: ReadLog, options: dict[str, Any], out: Path) -> None:
    settings = {
        name: value for name, value in options.items() if name == "seed" or (value and name not in _NOT_SETTINGS)
    }
    record = {"seed": options["seed"], "settings": settings, "reading": asdict(log), "versions": versions()}
    with stage("report"), atomic_folder(out) as draft:
        write_csv(study.predictions(), draft / "predictions.csv")
        write_csv(study.features(), draft / "features.csv", index=False)
        figures = {"target": target, "answer": answer(study, target), **study.figures(), **record}
        (draft / "metrics.json").write_text(to_json(figures), encoding="utf-8")
        (draft / "report.html").write_text(omics_page(study, target, log, settings).render(), encoding="utf-8")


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
        typer.echo(f"Resumed: {study.resumed} fits were taken from an interrupted run.")
    typer.echo(f"{answer(study, target)}\nThe report is {out / 'report.html'}")

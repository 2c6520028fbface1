"""`mlwgpu hierarchy`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from mlwgpu.cli import options
from mlwgpu.cli.models import save_model
from mlwgpu.cli.options import Protocol
from mlwgpu.cli.output import print_table, profiled
from mlwgpu.cli.results import check_results, print_answer, results_folder

if TYPE_CHECKING:
    from mlwgpu.hierarchy import Recipe
    from mlwgpu.hierarchy.evaluation import HierarchyStudy

_FILES = ("predictions.csv", "descriptors.csv", "left_out.csv", "model.mlw")


class Classifier(StrEnum):
    forest = "forest"
    cascade = "cascade"
    network = "network"


class Embedding(StrEnum):
    none = "none"
    pca = "pca"
    tsne = "tsne"


class Routing(StrEnum):
    product = "product"
    greedy = "greedy"


def hierarchy(
    table: Annotated[str, Argument(metavar="TABLE", help="A row for each molecule.")],
    target: Annotated[str, Option(metavar="COLUMN", help="The column of labels.")],
    tree: Annotated[
        str, Option(metavar="FILE", help="The label tree: JSON, or a table with parent and child columns.")
    ],
    out: options.OutFolder,
    smiles: Annotated[str | None, Option(metavar="COLUMN", help="The column of SMILES.")] = None,
    padel: Annotated[str | None, Option(metavar="FILE", help="PaDEL's descriptors, to use in place of ours.")] = None,
    test: Annotated[str | None, Option(metavar="TABLE", help="An independent list, with the same columns.")] = None,
    test_padel: Annotated[str | None, Option(metavar="FILE", help="Its descriptors.  [default: --padel]")] = None,
    p_value: Annotated[str | None, Option(metavar="COLUMN", help="Filter the rows by this column.")] = None,
    max_p: Annotated[float, Option(min=0, max=1, metavar="P", help="The largest p-value to keep.")] = 0.05,
    fold_change: Annotated[str | None, Option(metavar="COLUMN", help="Filter the rows by this column.")] = None,
    min_fold_change: Annotated[float, Option(min=1, metavar="RATIO", help="The least fold change to keep.")] = 1.2,
    log2: Annotated[bool, Option("--log2", help="The fold-change column holds logarithms.")] = False,
    both_directions: Annotated[bool, Option("--both-directions", help="Keep falls as well as rises.")] = False,
    protocol: Annotated[
        Protocol, Option(help="paper changes four defaults: network, tsne, 170 descriptors, greedy.")
    ] = Protocol.default,
    classifier: Annotated[Classifier | None, Option(help="What each stage trains.  [default: forest]")] = None,
    embedding: Annotated[Embedding | None, Option(help="What the classifier reads.  [default: none]")] = None,
    components: Annotated[int, Option(min=1, metavar="N", help="The embedding's dimensions.")] = 2,
    top_k: Annotated[int | None, Option(min=1, metavar="K", help="The most descriptors that a stage keeps.")] = None,
    routing: Annotated[Routing | None, Option(help="How a leaf is chosen.  [default: product]")] = None,
    folds: options.Folds = 5,
    trees: options.Trees = 300,
    epochs: Annotated[int, Option(min=1, metavar="N", help="The network's training steps.")] = 500,
    cache: Annotated[bool, Option(help="Keep computed descriptors on disk for later runs.")] = True,
    id_column: options.IdColumn = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    not_missing: options.NotMissing = None,
    seed: options.Seed = 0,
    device: Annotated[options.DeviceName, Option(help="Where to compute.")] = options.DeviceName.auto,
    jobs: options.Jobs = None,
    profile: options.Profile = False,
    quiet: options.Quiet = False,
) -> None:
    """Sort molecules down a tree of labels, and write a report and a model.

    Cross-validates with folds grouped by molecule, beside a flat classifier. Writes report.html, metrics.json,
    predictions.csv, descriptors.csv, left_out.csv and model.mlw.

    \b
    Example:
      mlwgpu hierarchy metabolites.csv --smiles smiles --target type --tree tree.json --out study/
    """
    given = dict(locals())
    from mlwgpu.cli.reading import read_options
    from mlwgpu.hierarchy import Columns, Filter, evaluate_hierarchy, read_molecules, read_tree

    check_results(out, _FILES, [table, tree, padel, test, test_padel])
    altered = Filter(max_p, min_fold_change, log2, both_directions)
    _check_companions(given, Filter())
    reading = read_options(given)
    columns = Columns(smiles, target, p_value, fold_change)
    with profiled(profile):
        labels, molecules = read_tree(tree), read_molecules(table, columns, padel, altered, reading)
        independent = None
        if test is not None:
            independent = read_molecules(test, columns, test_padel or padel, altered, reading, filter_if_possible=True)
        study = evaluate_hierarchy(molecules, labels, _recipe(given), folds, independent, cache, verbose=not quiet)
        _write(study, given)
    _print(study, out)


def _check_companions(given: dict[str, Any], default_filter: object) -> None:
    """An option that would do nothing without another is a mistake, not a choice."""
    unset = {**vars(default_filter), "test_padel": None}
    fold_options = [(name, "fold_change") for name in ("min_fold_change", "log2", "both_directions")]
    for name, needed in [("test_padel", "test"), ("test_padel", "padel"), ("max_p", "p_value"), *fold_options]:
        if given[name] != unset[name] and given[needed] is None:
            raise ValueError(f"--{name} needs --{needed}.".replace("_", "-"))


def _recipe(given: dict[str, Any]) -> "Recipe":
    from mlwgpu.hierarchy import PAPER, Recipe

    start = PAPER if given["protocol"] is Protocol.paper else Recipe()
    chosen: dict[str, Any] = {name: str(given[name]) for name in ("classifier", "embedding", "routing") if given[name]}
    return replace(
        start,
        **chosen,
        max_features=given["top_k"] or start.max_features,
        n_components=given["components"],
        n_trees=given["trees"],
        epochs=given["epochs"],
        device=str(given["device"]),
        n_jobs=given["jobs"] or -1,
        seed=given["seed"],
    )


def _write(study: "HierarchyStudy", given: dict[str, Any]) -> None:
    from mlwgpu.io.safe_csv import write_csv
    from mlwgpu.report.hierarchy import hierarchy_page

    with results_folder(given["out"], hierarchy_page(study), study.as_json()) as draft:
        predictions, descriptors, left_out, model = (draft / name for name in _FILES)
        write_csv(study.predictions, predictions)
        write_csv(study.gains(), descriptors, index=False)
        write_csv(study.left_out(), left_out, index=False)
        save_model(study.model, given | {"smiles": None} if given["padel"] else given, model)


def _print(study: "HierarchyStudy", out: Path) -> None:
    from mlwgpu.report.hierarchy import accuracy_frame, answer
    from mlwgpu.report.page import format_value

    frame = accuracy_frame(study)
    rows = [[format_value(getattr(cell, "value", cell)) for cell in row] for row in frame.itertuples(index=False)]
    print_table(list(frame.columns), rows)
    print_answer(answer(study), out)

"""Information gain's speed, and accuracy on the KEGG metabolites. Run as `python -m benchmarks.hierarchy`.

On one core, the descriptors take about ten minutes the first time, and so does each recipe with a network.
"""

import argparse
import os
import statistics
import time
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np

from mlwgpu.hierarchy import PAPER, Columns, Recipe, information_gain, read_molecules
from mlwgpu.hierarchy.evaluation import held_out_stages
from mlwgpu.study.folds import stratified_folds

TREE = {"primary": list(range(8)), "secondary": [8, 9], "xenobiotic": [10]}
RECIPES = {"forest": Recipe(), "network": Recipe("network"), "paper": PAPER}


def time_information_gain() -> None:
    rng = np.random.default_rng(0)
    y = rng.integers(11, size=5000)
    X = rng.normal(size=(5000, 1600)) + rng.normal(size=(11, 1600))[y]  # every column is cut several times
    cuts = information_gain(X, y)[1]  # compiles before the clock starts
    print(f"information gain, 5,000 x 1,600, 11 classes, {np.mean([len(edges) for edges in cuts]):.0f} cuts a column")
    for threads in (1, 2):
        seconds = timeit.repeat(lambda threads=threads: information_gain(X, y, threads), number=1, repeat=3)
        print(f"  threads {threads}: median {statistics.median(seconds):.2f} s")


def score_recipe(name: str) -> None:
    path = Path(os.environ["MLWGPU_DATA"]) / "metabolites/kegg_pathway_classes.csv.gz"
    molecules = read_molecules(path, Columns(smiles="smiles", target="label"))
    X = molecules.descriptors(verbose=True).to_numpy()
    y, groups = molecules.kept["label"].to_numpy(dtype=str), molecules.kept["molecule"].to_numpy()
    model, started = replace(RECIPES[name], n_jobs=1).build(TREE), time.process_time()
    by_stage = held_out_stages(model, X, y, groups, stratified_folds(y, 5, groups=groups))
    print(f"{name}: {np.mean(model.route(by_stage) == y):.3f} of leaves, {time.process_time() - started:.0f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["gain", *RECIPES], default=["gain", *RECIPES])
    for part in parser.parse_args().parts:
        if part == "gain":
            time_information_gain()
        else:
            score_recipe(part)


if __name__ == "__main__":
    main()

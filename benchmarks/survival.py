"""The survival study's scores and speed: python -m benchmarks.survival [PART...]"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from mlwgpu.survival import SVMRFE, WGCNA, RadiogenomicSurvival, concordance_index, make_outcome


def _data(name: str) -> Path:
    return Path(os.environ["MLWGPU_DATA"]) / name


def _seconds(work: Callable[[], object]) -> str:
    start = time.perf_counter()
    work()
    return f"{time.perf_counter() - start:.2f} s"


def _modular_genes(n_samples: int, n_genes: int) -> tuple[np.ndarray, np.ndarray]:
    """Genes that each follow one of 20 factors, and the factors."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n_samples, 20))
    signal = factors[:, rng.integers(20, size=n_genes)] * rng.uniform(0.5, 1.5, n_genes)
    return signal + rng.normal(size=signal.shape), factors


def _glioma_scores(seed: int, preset: str = "default", permute: bool = False) -> dict[str, float]:
    """The validation C-index of the whole model and of each index."""
    images, genes, labels = (
        pd.read_csv(_data(f"lgg/{name}"), index_col=0) for name in ("radiomics.csv.gz", "rna.csv.gz", "labels.csv")
    )
    genes, y = genes.loc[labels.index], make_outcome(labels["os_months"], labels["os_event"])
    train = genes.index.isin(images.index)
    if permute:
        y[train] = np.random.default_rng(seed).permutation(y[train])
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = RadiogenomicSurvival(preset, random_state=seed).fit(genes, y, images)
    risks = model.predict_table(genes[~train])
    return {name: concordance_index(y[~train], risks[name]) for name in ("risk", "SVM", "Cox") if name in risks}


def _summarise(scores: list[dict[str, float]]) -> None:
    print(pd.DataFrame(scores).rename(columns={"risk": "Whole"}).describe().round(3))


def study() -> None:
    """The command, from the start of Python to the finished report."""
    files = {"images": "radiomics.csv.gz", "genes": "rna.csv.gz", "labels": "labels.csv"}
    command = [sys.executable, "-c", "import mlwgpu.cli; mlwgpu.cli.main()", "survival", "--quiet"]
    command += [f"--{option}={_data('lgg') / name}" for option, name in files.items()]
    command += ["--time=os_months", "--event=os_event", "--horizon=36", "--clinical=age"]
    with tempfile.TemporaryDirectory() as out:
        print(_seconds(lambda: subprocess.run([*command, f"--out={out}"], check=True)))


def seeds() -> None:
    for preset in ("default", "paper"):
        print(preset)
        _summarise([_glioma_scores(seed, preset) for seed in range(10)])


def permutations() -> None:
    _summarise([_glioma_scores(seed, permute=True) for seed in range(20)])


def wgcna() -> None:
    X = pd.read_csv(_data("mouse_liver/expression.csv.gz"), index_col=0)
    theirs, model = pd.read_csv(_data("mouse_liver/wgcna_modules.csv.gz")), WGCNA(6, 30)
    print(_seconds(lambda: model.fit(X)))
    for route in ("module_stepwise", "module"):
        print(f"adjusted Rand index with R's {route}: {adjusted_rand_score(theirs[route], model.labels_):.3f}")


def large_wgcna() -> None:
    X, model = _modular_genes(100, 20_000)[0], WGCNA(6, 30)
    print(_seconds(lambda: model.fit(X)), f"{model.n_modules_} modules")
    print(f"peak of the process: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


def c_index() -> None:
    rng, n = np.random.default_rng(0), 1_000_000
    risk = rng.normal(size=n)
    y = rng.exponential(np.exp(-risk)), rng.random(n) < 0.7
    concordance_index((y[0][:100], y[1][:100]), risk[:100])  # loads the kernel
    print(_seconds(lambda: concordance_index(y, risk)))


def rfe() -> None:
    X, factors = _modular_genes(65, 4663)
    SVMRFE().fit(X[:, :10], factors[:, 0] > 0)  # loads the kernels
    print(_seconds(lambda: SVMRFE(random_state=0).fit(X, factors[:, 0] + factors[:, 1] > 0.5)))


def main() -> None:
    parts = {part.__name__: part for part in (study, seeds, permutations, wgcna, c_index, rfe, large_wgcna)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    names = parser.parse_args().parts or list(parts)
    if unknown := set(names) - set(parts):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    for name in names:
        print(f"== {name}", flush=True)
        parts[name]()


if __name__ == "__main__":
    main()

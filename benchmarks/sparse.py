"""The sparse models on the Gordon lung tumours: time, accuracy and genes. Run as `python -m benchmarks.sparse`."""

import argparse
import os
import statistics
import timeit
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import mlwgpu
from mlwgpu.io.tables import read_text_table
from mlwgpu.sparse import MODEL_NAMES, HLRClassifier, make_model
from mlwgpu.study.folds import stratified_folds

SHUFFLES = 3


def time_hlr(X: np.ndarray, y: np.ndarray) -> None:
    chosen = HLRClassifier(random_state=0)
    print(f"first fit, with compiling: {timeit.timeit(lambda: chosen.fit(X, y), number=1):.1f} s")
    for name, model in {"penalties chosen": chosen, "penalties given": HLRClassifier(chosen.l1_, chosen.l2_)}.items():
        seconds = timeit.repeat(lambda model=model: model.fit(X, y), number=1, repeat=3)
        print(f"{name}: median {statistics.median(seconds):.2f} s")


def cross_validate(name: str, X: np.ndarray, y: np.ndarray, smote: bool = False) -> tuple[np.ndarray, list[int]]:
    """Accuracy, balanced accuracy and the folds' mean AUC; and each fold's number of genes."""
    predicted, areas, genes = np.empty_like(y), [], []
    for fold in stratified_folds(y, 5):
        model = make_model(name, smote=smote, random_state=0).fit(X[fold.train], y[fold.train])
        predicted[fold.test] = model.predict(X[fold.test])
        areas.append(roc_auc_score(y[fold.test], model.predict_proba(X[fold.test])[:, 1]))
        genes.append(len(model.selected_))
    return np.array([np.mean(predicted == y), balanced_accuracy_score(y, predicted), np.mean(areas)]), genes


def score_models(X: np.ndarray, y: np.ndarray) -> None:
    print("accuracy, balanced accuracy, AUC")
    for name in MODEL_NAMES:
        scores, genes = cross_validate(name, X, y)
        print(f"{name}: {scores.round(3)}, {min(genes)} to {max(genes)} genes", flush=True)


def score_shuffled(X: np.ndarray, y: np.ndarray) -> None:
    print(f"accuracy, balanced accuracy, AUC, with SMOTE: means over {SHUFFLES} shuffles of the labels")
    shuffled = [np.random.default_rng(seed).permutation(y) for seed in range(SHUFFLES)]
    for name in ("hlr", "ridge"):
        scores = np.array([cross_validate(name, X, labels, smote=True)[0] for labels in shuffled])
        print(f"{name}: {scores.mean(axis=0).round(3)}, standard deviation {scores.std(axis=0).round(3)}", flush=True)


def main() -> None:
    parts = {"speed": time_hlr, "accuracy": score_models, "shuffled": score_shuffled}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args().parts
    path = Path(os.environ["MLWGPU_DATA"]) / "lung_gordon/expression.csv.gz"
    X, y = mlwgpu.read_table(path, ignore=["label"], samples_in="rows"), read_text_table(path)["label"]
    print(f"{X.shape[0]} samples, {X.shape[1]:,} genes")
    for part in chosen:
        parts[part](X.to_numpy(), y.to_numpy())


if __name__ == "__main__":
    main()

"""Bins, windows, forests as arrays, and the forest estimators. Model files name their parts by these exports."""

from mlwgpu.forest.bins import Bins
from mlwgpu.forest.estimators import (
    CompletelyRandomForestClassifier,
    CompletelyRandomForestRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from mlwgpu.forest.trees import Trees
from mlwgpu.forest.windows import Windows

__all__ = [
    "Bins",
    "CompletelyRandomForestClassifier",
    "CompletelyRandomForestRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Trees",
    "Windows",
]

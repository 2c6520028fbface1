"""Classifying down a tree of labels, and the metabolite study that is built on it."""

from mlwgpu.hierarchy.classifier import HierarchicalClassifier, Stage
from mlwgpu.hierarchy.embedding import PCAEmbedding, TSNEEmbedding
from mlwgpu.hierarchy.evaluation import evaluate_hierarchy
from mlwgpu.hierarchy.lists import Columns, read_molecules
from mlwgpu.hierarchy.metabolites import MetaboliteClassifier
from mlwgpu.hierarchy.network import DropoutNetworkClassifier
from mlwgpu.hierarchy.recipe import PAPER, Recipe
from mlwgpu.hierarchy.selection import InformationGainSelector, information_gain
from mlwgpu.hierarchy.significance import Filter
from mlwgpu.hierarchy.stage import RangeScaler, StageClassifier
from mlwgpu.hierarchy.tree import LabelTree, read_tree

__all__ = [
    "PAPER",
    "Columns",
    "DropoutNetworkClassifier",
    "Filter",
    "HierarchicalClassifier",
    "InformationGainSelector",
    "LabelTree",
    "MetaboliteClassifier",
    "PCAEmbedding",
    "RangeScaler",
    "Recipe",
    "Stage",
    "StageClassifier",
    "TSNEEmbedding",
    "evaluate_hierarchy",
    "information_gain",
    "read_molecules",
    "read_tree",
]

"""The multi-omics study: lasso selection, a model for each modality, fusion, and nested cross-validation."""

from mlwgpu.omics.classifier import MultiOmicsClassifier
from mlwgpu.omics.evaluation import evaluate
from mlwgpu.omics.fold import FoldResult
from mlwgpu.omics.modality import ModalityModel
from mlwgpu.omics.selection import LassoSelector

__all__ = ["FoldResult", "LassoSelector", "ModalityModel", "MultiOmicsClassifier", "evaluate"]

"""The metabolite study's choices, and the model that they stand for."""

from dataclasses import dataclass
from typing import Any

import mlwgpu
from mlwgpu.hierarchy.classifier import HierarchicalClassifier
from mlwgpu.hierarchy.embedding import PCAEmbedding, TSNEEmbedding
from mlwgpu.hierarchy.network import DropoutNetworkClassifier
from mlwgpu.hierarchy.stage import StageClassifier


@dataclass(frozen=True)
class Recipe:
    classifier: str = "forest"  # or "cascade", "network"
    embedding: str = "none"  # or "pca", "tsne"
    n_components: int = 2
    max_features: int | None = None
    routing: str = "product"
    n_trees: int = 300
    epochs: int = 500
    device: str = "auto"
    n_jobs: int | None = -1
    seed: int = 0

    def build(self, tree: Any) -> HierarchicalClassifier:
        stage = StageClassifier(
            self._classifier(), self._embedding(), max_features=self.max_features, n_jobs=self.n_jobs
        )
        return HierarchicalClassifier(stage, tree, routing=self.routing, random_state=self.seed)

    def _classifier(self) -> Any:
        if self.classifier == "network":
            return DropoutNetworkClassifier(epochs=self.epochs, device=self.device)
        if self.classifier == "forest":
            return mlwgpu.RandomForestClassifier(self.n_trees, device=self.device, n_jobs=self.n_jobs)
        if self.classifier == "cascade":
            return mlwgpu.CascadeForestClassifier(n_trees=self.n_trees, device=self.device, n_jobs=self.n_jobs)
        raise ValueError(f"classifier must be 'forest', 'cascade' or 'network', not {self.classifier!r}.")

    def _embedding(self) -> Any:
        embeddings = {
            "none": None,
            "pca": PCAEmbedding(self.n_components),
            "tsne": TSNEEmbedding(self.n_components, n_jobs=self.n_jobs),
        }
        if self.embedding not in embeddings:
            raise ValueError(f"embedding must be 'none', 'pca' or 'tsne', not {self.embedding!r}.")
        return embeddings[self.embedding]


PAPER = Recipe(classifier="network", embedding="tsne", max_features=170, routing="greedy")

"""A survival study that learns from images and expression, and predicts from expression alone."""

from mlwgpu.survival.cox import cox_regression
from mlwgpu.survival.curves import kaplan_meier, log_rank_test
from mlwgpu.survival.genes import GeneFilter, NormalScores
from mlwgpu.survival.indices import Index
from mlwgpu.survival.links import GeneLasso, enrich_pools, link_modules
from mlwgpu.survival.metrics import concordance_index, time_dependent_auc
from mlwgpu.survival.model import RadiogenomicSurvival
from mlwgpu.survival.network import soft_threshold, topological_overlap
from mlwgpu.survival.outcomes import make_outcome
from mlwgpu.survival.rfe import SVMRFE
from mlwgpu.survival.ridge_cox import RidgeCox
from mlwgpu.survival.screen import ImageScreen
from mlwgpu.survival.study import run_study
from mlwgpu.survival.swarm import ParticleSwarm
from mlwgpu.survival.tree_cut import dynamic_tree_cut
from mlwgpu.survival.wgcna import WGCNA

__all__ = [
    "SVMRFE",
    "WGCNA",
    "GeneFilter",
    "GeneLasso",
    "ImageScreen",
    "Index",
    "NormalScores",
    "ParticleSwarm",
    "RadiogenomicSurvival",
    "RidgeCox",
    "concordance_index",
    "cox_regression",
    "dynamic_tree_cut",
    "enrich_pools",
    "kaplan_meier",
    "link_modules",
    "log_rank_test",
    "make_outcome",
    "run_study",
    "soft_threshold",
    "time_dependent_auc",
    "topological_overlap",
]

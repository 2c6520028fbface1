"""Scanning, its weights, cascades and the final vote. Model files name their parts by these exports."""

from mlwgpu.deep.cascade import Cascade, Layer
from mlwgpu.deep.cascade_estimators import CascadeForestClassifier, CascadeForestRegressor
from mlwgpu.deep.geometry import Pool
from mlwgpu.deep.guests import Guest
from mlwgpu.deep.hum import hum_score
from mlwgpu.deep.model import MLWGCForestClassifier
from mlwgpu.deep.scan import Scan
from mlwgpu.deep.scanner import MultiGrainedScanner
from mlwgpu.deep.vote import Vote

__all__ = [
    "Cascade",
    "CascadeForestClassifier",
    "CascadeForestRegressor",
    "Guest",
    "Layer",
    "MLWGCForestClassifier",
    "MultiGrainedScanner",
    "Pool",
    "Scan",
    "Vote",
    "hum_score",
]

"""Small saveable classes, and tools to forge files that pass the checksum."""

import json
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from safetensors.numpy import load_file, save_file
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from mlwgpu.saving import Saveable


class Box(Saveable):
    LIMIT = 3

    def __init__(self, content):
        self.content = content

    @cached_property
    def doubled(self):
        return self.content * 2


@dataclass(frozen=True)
class Lookup(Saveable):
    rows: np.ndarray
    size: int = 4

    def _check_state(self):
        if self.rows.max() >= self.size:
            raise ValueError("A row lies past the end.")


class Centre(Saveable, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    def fit(self, X, y=None, sample_weight=None):
        self.mean_ = np.average(validate_data(self, X), axis=0, weights=sample_weight)
        return self

    def transform(self, X):
        return validate_data(self, X, reset=False) - self.mean_


class Travelling(Saveable):
    def __getstate__(self):
        return {"device": self.device}

    def __setstate__(self, state):
        self.device, self.saved_on = "cpu", state["device"]


OURS = (Box, Lookup, Centre, Travelling)


class Halver(BaseEstimator):
    """Stands for a user's own estimator."""

    def predict(self, X):
        return X / 2


def read_parts(path):
    tensors = load_file(path)
    return json.loads(tensors.pop("model").tobytes()), tensors


def forge(path, parts, tensors=(), version=1):
    """Writes a file from the format's description in the manual alone."""
    text = parts if isinstance(parts, str) else json.dumps(parts)
    tensors = {name: np.frombuffer(data, np.uint8) for name, data in dict(tensors, model=text.encode()).items()}
    summed = b"9.9" + b"".join(
        f"{name}:{data.size}:".encode() + data.tobytes() for name, data in sorted(tensors.items())
    )
    header = {"format": version, "release": "9.9", "crc32": zlib.crc32(summed)}
    save_file(tensors, path, metadata={"mlwgpu": json.dumps(header)})
    return path


def box(node, key="content"):
    return {"object": ["io.Box", {"dict": [[key, node]]}, {"dict": []}]}

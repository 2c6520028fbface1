"""What is to be learned: classes or targets, with each sample's weight, group and fold."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from mlwgpu.device import CUDA, Array, device_of, to_host
from mlwgpu.forest.checks import one_of, whole

MAX_CLASSES = 4096
MAX_FOLDS = 255
LARGEST = 1e37  # of a target or weight: cascades carry differences of targets in float32


@dataclass(frozen=True)
class Outcome:
    """All on the host, except that `labels` stays where y was."""

    classes: Array = None
    labels: Array = None  # places in `classes`
    targets: Array = None  # samples by outputs
    centre: Any = 0.0  # of the targets; trees learn the difference from it
    weights: Array = None
    groups: Array = None
    folds: Array = None
    n_folds: int = 0

    def __len__(self) -> int:
        return len(self.targets if self.labels is None else self.labels)

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[1] if self.labels is None else len(self.classes)

    @property
    def counted(self) -> Any:
        """An index of the samples that have weight."""
        return slice(None) if self.weights is None else np.flatnonzero(self.weights)

    @property
    def counted_samples(self) -> Array:
        return np.arange(len(self))[self.counted]

    def samples_outside(self, fold: int) -> Array:
        """Those that a model which holds out the fold learns from."""
        samples = self.counted_samples
        return samples[self.folds[samples] != fold]

    @property
    def leaders(self) -> Array:
        """A sample that has weight from each group; with no groups, all of them."""
        samples = self.counted_samples
        return samples if self.groups is None else samples[np.unique(self.groups[samples], return_index=True)[1]]

    @property
    def y(self) -> Array:
        """As scikit-learn's estimators take it."""
        if self.labels is not None:
            return self.classes[to_host(self.labels)]
        return self.targets[:, 0] if self.n_outputs == 1 else self.targets

    def with_folds(self, n_folds: int, seed: int) -> "Outcome":
        """Deals the groups, shuffled and then sorted by class, to the folds in turn. Weightless samples have no say."""
        n_folds, groups, leaders = whole("n_folds", n_folds, 2, MAX_FOLDS), self.groups, self.leaders
        if len(leaders) < 2:
            raise ValueError("Held-out vectors need at least 2 samples, or 2 groups, whose weight is above zero.")
        leaders = np.random.RandomState(seed % 2**32).permutation(leaders)
        if self.labels is not None:
            leaders = leaders[np.argsort(to_host(self.labels).astype(np.int16)[leaders], kind="stable")]
        folds = np.zeros(len(self), np.uint8)
        folds[leaders if groups is None else groups[leaders]] = np.arange(len(leaders), dtype=np.int32) % n_folds
        return replace(self, folds=folds if groups is None else folds[groups], n_folds=n_folds)


def _one_for_each(name: str, values: Array, n_samples: int) -> Array:
    if values.shape[:1] != (n_samples,):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {n_samples}, {name} has shape {values.shape}."
        )
    return values


def _read_numbers(name: str, values: Any) -> Array:
    try:
        values = check_array(to_host(values), dtype=np.float64, ensure_2d=False, input_name=name)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold finite numbers, one or a row of them for each sample. {error}") from error
    if (largest := max(values.max(), -values.min())) > LARGEST:
        raise ValueError(f"{name} holds a number of size {largest:g}, and the limit is {LARGEST:g}. Rescale it.")
    return values


def _read_y(y: Any, n_samples: int) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if device_of(y) is not CUDA and not (type(y) is np.ndarray and y.dtype.kind in "biu"):
        import pandas

        if n_missing := int(np.sum(np.asarray(pandas.isna(y)) | np.ma.getmask(y))):
            raise ValueError(f"y contains NaN: {n_missing} of its values are missing. Drop those samples.")
        if getattr(y, "ndim", None) == 1 and not (isinstance(y, np.ndarray) and y.dtype.kind != "O"):
            y = pandas.Series(y).infer_objects().to_numpy()  # so that nullable or boxed whole numbers stay whole
        y = check_array(y, dtype=None, ensure_2d=False, input_name="y")
    return _one_for_each("y", y, n_samples)


def _read_weights(sample_weight: Any, n_samples: int) -> Array:
    if sample_weight is None:
        return None
    weights = np.full(n_samples, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = _read_numbers("sample_weight", weights)
    if weights.ndim != 1 or weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must be one number for each sample, none negative, and not all weights zero.")
    return _one_for_each("sample_weight", weights, n_samples)


def _read_groups(groups: Any, n_samples: int) -> Array:
    if groups is None:
        return None
    import pandas

    groups = to_host(groups)
    if len(shape := getattr(groups, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise ValueError(f"groups has shape {shape}, but takes one name or number for each sample.")
        groups = pandas.DataFrame(groups).iloc[:, 0]
    numbers = _one_for_each("groups", pandas.Series(groups).factorize()[0], n_samples)  # floats would merge long ids
    if numbers.min() < 0:
        raise ValueError(f"groups has a missing value, first at sample {numbers.argmin()}. Give every sample a group.")
    return numbers.astype(np.int32)


def encode_labels(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each sample's place among them."""
    if y.ndim > 1 and y.size > len(y):
        raise ValueError(f"y has shape {y.shape}, but a classifier takes one label a sample. Fit one for each column.")
    if y.ndim > 1 or y.dtype.kind not in "biu" or len(y) < 100_000:  # small work is quicker on the host
        y = to_host(y) if y.ndim == 1 else column_or_1d(to_host(y), warn=True)
    xp = device_of(y).xp
    try:
        classes = xp.unique(y)
    except TypeError as error:
        raise ValueError(f"y mixes labels that cannot be sorted together ({error}). Give them one type.") from error
    if y.dtype.kind not in "biu":
        check_classification_targets(np.repeat(classes, 3))  # repeated, or it warns that most labels are unique
    return to_host(classes), xp.searchsorted(classes, y).astype(np.int32)


def _named_weights(class_weight: dict[Any, Any], classes: list[Any]) -> Array:
    """scikit-learn's own look-up reads the label "1" as the number 1, and so misses it."""
    unknown, unnamed = class_weight.keys() - classes, set(classes) - class_weight.keys()
    if unknown and unnamed:  # otherwise it is only that this fold lacks a rare class
        raise ValueError(f"class_weight names {sorted(unknown, key=repr)}, but the classes of y are {classes}.")
    found = [class_weight.get(label, 1) for label in classes]
    if not all(isinstance(weight, Real) and 0 <= float(weight) < np.inf for weight in found) or not any(found):
        raise ValueError(f"class_weight must hold finite numbers, none negative and not all 0; it is {class_weight!r}.")
    return np.array(found, np.float64)


def _weigh_classes(class_weight: Any, classes: Array, labels: Array, weights: Array) -> Array:
    if isinstance(class_weight, dict):
        of_class = _named_weights(class_weight, classes.tolist())
    else:
        one_of("class_weight, unless it is a dict,", class_weight, (None, "balanced"))
        totals = np.bincount(labels, weights, len(classes))
        of_class = totals.sum() / len(classes) / np.where(totals > 0, totals, 1)
    return _read_weights(of_class[labels] * (1 if weights is None else weights), len(labels))


def read_classes(y: Any, n_samples: int, sample_weight: Any, groups: Any, class_weight: Any) -> Outcome:
    classes, labels = encode_labels(_read_y(y, n_samples))
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. A classifier needs at least two.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Is it a regression target?"
        )
    weights = _read_weights(sample_weight, n_samples)
    if class_weight is not None:
        weights = _weigh_classes(class_weight, classes, to_host(labels), weights)
    return Outcome(classes, labels, weights=weights, groups=_read_groups(groups, n_samples))


def read_targets(y: Any, n_samples: int, sample_weight: Any, groups: Any) -> Outcome:
    targets = _read_numbers("y", _read_y(y, n_samples))
    weights, groups = _read_weights(sample_weight, n_samples), _read_groups(groups, n_samples)
    outcome = Outcome(targets=targets.reshape(n_samples, -1), weights=weights, groups=groups)
    return replace(outcome, centre=np.median(outcome.targets[outcome.counted], axis=0))

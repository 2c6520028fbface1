"""The ways in which users hand over several modalities, brought to one form."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d

from mlwgpu.io.log import examples

ONLY_LAYER = "data"


@dataclass(frozen=True)
class Layer:
    """One modality: the samples that have it, by their positions among all samples."""

    frame: pd.DataFrame
    rows: np.ndarray

    def values(self, name: str) -> np.ndarray:
        values = self.frame.to_numpy()  # scikit-learn looks at a frame's columns one by one, which is slow
        try:
            return check_array(
                values if values.dtype.kind == "f" else self.frame,
                dtype=(np.float64, np.float32),
                ensure_all_finite="allow-nan",
            )
        except ValueError as error:
            raise ValueError(f"Modality {name!r}: {error}") from error


def _as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame(check_array(table, dtype=(np.float64, np.float32), ensure_all_finite="allow-nan"), copy=False)


def _column_group(frame: pd.DataFrame, name: str, columns: Any) -> pd.DataFrame:
    if isinstance(columns, str):
        group = frame.loc[:, frame.columns.astype(str).str.startswith(columns)]
    elif isinstance(columns, slice) or np.asarray(columns).dtype.kind in "iub":
        group = frame.iloc[:, columns]
    else:
        group = frame.loc[:, frame.columns.intersection(columns, sort=False)]
        if absent := list(pd.Index(columns).difference(frame.columns)):
            raise ValueError(f"X lacks {len(absent)} columns of modality {name!r}: {examples(absent)}.")
    if not group.shape[1]:
        raise ValueError(f"No column of X belongs to modality {name!r}, given as {columns!r}.")
    return group


def _frames(X: Any, modalities: Mapping[str, Any] | None) -> dict[str, pd.DataFrame]:
    if isinstance(X, Mapping) and not issparse(X):  # one sparse format is a dict
        if not X:
            raise ValueError("X holds no modality.")
        sizes = {name: len(table) for name, table in X.items()}
        if len(set(sizes.values())) > 1 and any(
            not isinstance(table, pd.DataFrame) or isinstance(table.index, pd.RangeIndex) for table in X.values()
        ):
            raise ValueError(
                f"The modalities have different numbers of rows, {sizes}, and no sample ids to match them by. "
                "Index each frame by id, or give a row of NaN where a sample lacks a modality."
            )
        return {str(name): _as_frame(table) for name, table in X.items()}
    frame = _as_frame(X)
    if modalities is not None:
        return {str(name): _column_group(frame, name, columns) for name, columns in modalities.items()}
    if isinstance(frame.columns, pd.MultiIndex):
        return {str(name): frame[name] for name in frame.columns.unique(level=0)}
    return {ONLY_LAYER: frame}


def as_layers(X: Any, modalities: Mapping[str, Any] | None = None) -> tuple[dict[str, Layer], pd.Index]:
    """The modalities, and the ids of all samples in order of first appearance."""
    frames = _frames(X, modalities)
    indexes = [frame.index for frame in frames.values()]
    if all(index.equals(indexes[0]) for index in indexes):
        return {name: Layer(frame, np.arange(len(frame))) for name, frame in frames.items()}, indexes[0]
    for name, frame in frames.items():
        if not frame.index.is_unique:
            raise ValueError(
                f"Modality {name!r} repeats sample ids: {examples(frame.index[frame.index.duplicated()])}."
            )
    ids = reduce(lambda first, second: first.union(second, sort=False), indexes)
    return {name: Layer(frame, ids.get_indexer(frame.index)) for name, frame in frames.items()}, ids


def per_sample(values: Any, layers: dict[str, Layer], ids: pd.Index, what: str) -> np.ndarray:
    """Labels or groups in the order of `ids`: by id where both sides have ids, and otherwise by position."""
    in_step = all(np.array_equal(layer.rows, np.arange(len(ids))) for layer in layers.values())
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series) and not values.index.equals(ids):
        if not (in_step and _only_row_numbers(ids, values.index)):
            values = _by_id(values, ids, what)
    elif not in_step and not isinstance(values, pd.Series):
        raise ValueError(f"The modalities hold different samples, or orders, so {what} must be a Series indexed by id.")
    values = column_or_1d(values, warn=True)
    if len(values) != len(ids):
        raise ValueError(f"X has {len(ids)} samples, but {what} has {len(values)}.")
    if (blank := pd.isna(values)).any():
        raise ValueError(f"{what} is missing for {blank.sum()} samples: {examples(ids[blank])}.")
    return values


def _only_row_numbers(ids: pd.Index, other: pd.Index) -> bool:
    """Whether either index is pandas' default one, or holds numbers that cannot be the other's ids."""
    if any(index.equals(pd.RangeIndex(len(index))) for index in (ids, other)):
        return True
    return any(map(pd.api.types.is_integer_dtype, (ids, other))) and not ids.isin(other).all()


def _by_id(values: pd.Series, ids: pd.Index, what: str) -> pd.Series:
    if not values.index.is_unique:
        raise ValueError(f"{what} repeats sample ids: {examples(values.index[values.index.duplicated()])}.")
    if len(absent := ids[~ids.isin(values.index)]):
        raise ValueError(
            f"{what} lacks {len(absent)} of X's {len(ids)} sample ids, such as {examples(absent)}. "
            f"Its own ids are {examples(values.index)}."
        )
    return values.loc[ids]

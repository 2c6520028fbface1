"""Users' samples, of any array type, handed out as blocks of float32 on a device."""

import sys
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from mlwgpu.device import CUDA, Array, Device, device_of
from mlwgpu.kernels.layout import MAX_WEIGHT, TAP_BITS

MAX_ROWS, MAX_COLUMNS = MAX_WEIGHT, 1 << TAP_BITS


@dataclass(frozen=True)
class Table:
    """`values` is samples by columns: a NumPy or CuPy array of any number type, a memory map, or a CSR matrix."""

    values: Any
    sample_shape: tuple[int, ...] = ()

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def block(self, device: Device, rows: Any = slice(None), columns: slice | None = None) -> Array:
        block = self.values[rows] if columns is None else self.values[:, columns][rows]
        if sparse.issparse(block):
            block = block.astype(np.float32).toarray()
        with np.errstate(over="ignore"):  # what float32 cannot hold turns infinite, and encoding refuses that
            return device.put(device_of(block).xp.ascontiguousarray(block, np.float32))


def _is_frame(X: Any) -> bool:
    return "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)


def _find_categories(frame: Any) -> dict[int, Array]:
    kinds = enumerate(frame.dtypes)
    return {at: np.asarray(kind.categories, dtype=object) for at, kind in kinds if kind.name == "category"}


def _check_kind(name: Any, values: Array, categories: Array) -> None:
    """The number 1 is not the text "1", and to call every value unknown would hide that."""
    if len(values) and len(categories) and isinstance(values[0], str) != isinstance(categories[0], str):
        raise ValueError(
            f"Column {name!r} of X holds values such as {values[0]!r}, but was fitted on categories such as "
            f"{categories[0]!r}. Give it the same type."
        )


def _column_values(column: Any, categories: Array | None) -> Array:
    """A category is its place among those seen in `fit`, and missing if it is not among them."""
    pandas = sys.modules["pandas"]
    if categories is not None:
        known, given = pandas.Index(categories).infer_objects(), pandas.Index(column.astype(object)).infer_objects()
        if known.dtype.kind == given.dtype.kind == "f" and known.astype(np.float32).is_unique:
            known, given = known.astype(np.float32), given.astype(np.float32)  # 0.1 is the same in either width
        places = known.astype(object).get_indexer(given.astype(object))
        if (places < 0).all():
            _check_kind(column.name, column.dropna().to_numpy(object), categories)
        return np.where(places < 0, np.nan, places)
    if column.dtype.kind not in "biufO":
        raise ValueError(f"Column {column.name!r} of X holds {column.dtype}, not real numbers. Convert it or drop it.")
    try:
        return pandas.to_numeric(column.astype(object) if column.dtype.kind == "O" else column).to_numpy(
            np.float64, na_value=np.nan
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {column.name!r} of X holds text, not numbers ({error}). Drop it, or use astype('category')."
        ) from error


def _frame_values(frame: Any, categories: dict[int, Array]) -> Array:
    if not categories and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(frame.dtypes)):
        return frame.to_numpy(np.result_type(np.uint8, *set(frame.dtypes)))
    values = np.empty(frame.shape, np.float32, order="F")
    with np.errstate(over="ignore"):
        for at, (_, column) in enumerate(frame.items()):
            values[:, at] = _column_values(column, categories.get(at))
    return values


def unmasked(X: Any) -> Any:
    return np.ma.filled(X.astype(np.float64), np.nan) if isinstance(X, np.ma.MaskedArray) else X


def _number_array(X: Any, estimator: Any, most_axes: int) -> Any:
    X = unmasked(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM":
        raise ValueError(f"X holds {X.dtype}, not real numbers. Convert it.")
    if isinstance(X, np.ndarray) and X.dtype.kind == "O" and "pandas" in sys.modules:
        X = np.where(sys.modules["pandas"].isna(X), np.nan, X)
    if not (type(X) in (np.ndarray, np.memmap) or device_of(X) is CUDA) or X.dtype.kind not in "biuf":
        X = check_array(
            X, "csr", dtype=[np.float32, np.float64], ensure_all_finite=False, allow_nd=True, estimator=estimator
        )
    if not 2 <= X.ndim <= most_axes:
        more = ", (samples, length, channels) or (samples, height, width[, channels])" if most_axes > 2 else ""
        raise ValueError(f"X has shape {X.shape}. Reshape your data to (samples, columns){more}.")
    return X


def _check_size(shape: tuple[int, ...], least_rows: int) -> None:
    n_rows, width = shape[0], prod(shape[1:])
    if n_rows < least_rows:
        raise ValueError(f"X has {n_rows} sample(s) (shape={shape}), while a minimum of {least_rows} is required.")
    if width == 0:
        raise ValueError(f"X has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if n_rows > MAX_ROWS or width > MAX_COLUMNS:
        raise ValueError(
            f"X has shape {shape}. The limits are {MAX_ROWS:,} samples and {MAX_COLUMNS:,} values in each."
        )


def read_samples(estimator: Any, X: Any, *, fitting: bool, most_axes: int = 2) -> Table:
    """Checks X. When `fitting`, records its column names, shape and categories on the estimator."""
    is_frame = _is_frame(X)
    if fitting:
        estimator.categories_ = _find_categories(X) if is_frame else {}
    elif estimator.categories_ and not is_frame:  # its numbers could be categories, or their places
        raise ValueError("The model was fitted on columns of categories, so X must be a pandas DataFrame.")
    if is_frame:
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
    values = _frame_values(X, estimator.categories_) if is_frame else _number_array(X, estimator, most_axes)
    _check_size(values.shape, 2 if fitting else 1)
    shape = values.shape[1:]
    if fitting:
        estimator.sample_shape_ = shape
    elif shape != estimator.sample_shape_ and len(shape) + len(estimator.sample_shape_) > 2:
        raise ValueError(f"X has samples of shape {shape}, but the model was fitted on {estimator.sample_shape_}.")
    table = Table(values.reshape(len(values), -1) if len(shape) > 1 else values, shape)
    if not is_frame:
        validate_data(estimator, X if hasattr(X, "columns") else table.values, reset=fitting, skip_check_array=True)
    return table

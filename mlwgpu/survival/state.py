"""Checks on the arrays that a model file gives back."""

import numpy as np


def check_shapes(model: object, shape: tuple[int, ...], *names: str) -> None:
    for name in names:
        array = getattr(model, name)
        if not isinstance(array, np.ndarray) or array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"{type(model).__name__}.{name} must hold finite numbers in the shape {shape}.")


def check_masks(model: object, length: int, *names: str) -> None:
    check_shapes(model, (length,), *names)
    if any(getattr(model, name).dtype != bool for name in names):
        raise ValueError(f"The masks of a {type(model).__name__} must be boolean.")

"""Noticing that new samples are in another unit than the training ones, such as counts after a fit on logarithms."""

import numpy as np

# Like data has 2 / (training samples + 1) of its values outside. One extreme sample on a small panel proves nothing.
_LIMITS = ((500, 0.5), (100, 0.9))  # from this many values on, at most this share may be outside


def check_range(values: np.ndarray, lowest: np.ndarray, highest: np.ndarray, what: str) -> None:
    present = int((~np.isnan(values)).sum())
    outside = ((values < lowest) | (values > highest)).sum() / max(present, 1)
    if any(present >= fewest and outside > share for fewest, share in _LIMITS):
        raise ValueError(
            f"{outside:.0%} of the {what} values lie outside their column's range in training. Give them in the same "
            "unit and normalisation as the training samples'."
        )

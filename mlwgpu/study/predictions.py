"""The layout of every table of predicted classes."""

import numpy as np
import pandas as pd


def prediction_frame(
    proba: np.ndarray, classes: np.ndarray, ids: pd.Index, predicted: np.ndarray | None = None
) -> pd.DataFrame:
    """`predicted` is for a model whose answer need not be its likeliest class."""
    chosen = proba.argmax(axis=1) if predicted is None else pd.Index(classes).get_indexer(predicted)
    answer = {
        "predicted": np.asarray(classes, dtype=object)[chosen],
        "confidence": proba[np.arange(len(proba)), chosen],
    }
    by_class = {f"p_{name}": column for name, column in zip(classes, proba.T, strict=True)}
    return pd.DataFrame(answer | by_class, index=ids)

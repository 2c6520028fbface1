"""Who trains the survival model: the patients with images, if they are enough."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from mlwgpu.io.log import examples

MIN_EVENTS = 5
MIN_PATIENTS = 10


def check_training_size(y: np.ndarray) -> None:
    if len(y) < MIN_PATIENTS or y["event"].sum() < MIN_EVENTS:
        raise ValueError(
            f"Training needs {MIN_PATIENTS} patients with images, and {MIN_EVENTS} events among them, but there are "
            f"{len(y)} with {y['event'].sum()} events."
        )


def align_images(images: ArrayLike, X: ArrayLike) -> pd.DataFrame:
    """A row of image features for each row of X, blank where there are none. Two frames are matched by index."""
    values = check_array(images, dtype=np.float64, ensure_all_finite="allow-nan", input_name="images")
    names = [str(name) for name in getattr(images, "columns", (f"x{i}" for i in range(values.shape[1])))]
    if len(set(names)) < len(names):
        raise ValueError("The image features must have distinct names.")
    if not (isinstance(images, pd.DataFrame) and isinstance(X, pd.DataFrame)):
        if len(values) != np.shape(X)[0]:
            raise ValueError(
                f"images has {len(values)} rows and X has {np.shape(X)[0]}. Give two data frames, which are matched "
                "by index, or a row of NaN for each patient without images."
            )
        return pd.DataFrame(values, columns=names)
    if len(repeated := images.index[images.index.duplicated()].append(X.index[X.index.duplicated()])):
        raise ValueError(f"Images are matched to genes by index, but it repeats {examples(repeated)}.")
    if not images.index.isin(X.index).any():
        raise ValueError(f"The images are of {examples(images.index)}, and none of those is among {examples(X.index)}.")
    return pd.DataFrame(values, index=images.index, columns=names).reindex(X.index)

"""A small made-up cohort in which two of three modalities carry the label."""

import numpy as np
import pandas as pd


def make_cohort(n=60, seed=0, classes=("a", "b", "c"), signal=2.5):
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"P{number:03}" for number in range(n)], name="id")
    y = rng.permutation(np.arange(n) % len(classes))
    layers = {}
    for name, width, strength in (("rna", 40, signal), ("meth", 25, signal), ("cnv", 6, 0)):
        values = rng.normal(size=(n, width))
        values[np.arange(n), y] += strength
        layers[name] = pd.DataFrame(values.round(4), ids, [f"{name}_{column}" for column in range(width)])
    return layers, pd.Series(np.array(classes, dtype=object)[y], ids, name="subtype")

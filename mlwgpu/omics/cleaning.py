"""Dropping what is over half missing from a cohort, on the record. No label is read, so this can precede the folds."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from mlwgpu.io.cohort import Cohort
from mlwgpu.omics.modality import usable_parts

_REASON = "over half missing"


def drop_mostly_missing(cohort: Cohort) -> Cohort:
    data, log = {}, deepcopy(cohort.log)
    for name, frame in cohort.data.items():
        rows, columns = usable_parts(frame.to_numpy())
        if not columns.any():
            raise ValueError(
                f"All {len(columns)} columns of {name} are over half missing. If NA means 0 there, use --zero NA."
            )
        log.drop("column", name, _REASON, frame.columns[~columns])
        log.drop("sample", name, _REASON, frame.index[~rows])
        data[name] = frame if rows.all() and columns.all() else frame.loc[rows, columns]
    measured = np.any([frame.index.get_indexer(cohort.ids) >= 0 for frame in data.values()], axis=0)
    cleaned = replace(cohort, data=data, log=log)
    return cleaned if measured.all() else cleaned.subset(measured, f"{_REASON} in every modality")

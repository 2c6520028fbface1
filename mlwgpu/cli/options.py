"""Options that mean the same in every command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Orientation(StrEnum):
    rows = "rows"
    columns = "columns"


Seed = Annotated[int, Option("--seed", min=0, max=2**32 - 1, metavar="N", help="Seed of every random choice.")]
Trees = Annotated[int, Option("--trees", min=3, metavar="N", help="Trees in each forest.")]
Folds = Annotated[int, Option("--folds", min=2, metavar="N", help="Cross-validation folds.")]
Repeats = Annotated[int, Option("--repeats", min=1, metavar="N", help="Repeats of the cross-validation.")]
Device = Annotated[DeviceName, Option("--device", help="Where to compute. The results are the same on each.")]
Jobs = Annotated[int | None, Option("--jobs", min=1, metavar="N", help="CPU threads.  [default: all cores]")]
OutFolder = Annotated[Path, Option("--out", file_okay=False, metavar="DIR", help="Folder for the results.")]
OutFile = Annotated[Path, Option("--out", dir_okay=False, metavar="FILE", help="File to write.")]
SamplesIn = Annotated[
    Orientation | None, Option("--samples-in", help="Where a table has its samples, if its ids do not settle that.")
]
Profile = Annotated[bool, Option("--profile", help="Print time and peak memory by stage.")]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress bar.")]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
]

"""Options that mean the same in every command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Protocol(StrEnum):
    default = "default"
    paper = "paper"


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

# Reading tables
Data = Annotated[
    list[str], Option("--data", metavar="[NAME=]FILE", help="One modality's table, or a GDC folder. Repeatable.")
]
Labels = Annotated[
    list[str] | None,
    Option("--labels", metavar="FILE", help="A clinical or CLS file. Repeatable.  [default: a column of the data]"),
]
Target = Annotated[str | None, Option("--target", metavar="COLUMN", help="The column of classes to predict.")]
Merge = Annotated[
    list[str] | None, Option("--merge", metavar="NEW=A,B", help="Join classes, as in I=IA,IB. Repeatable.")
]
Drop = Annotated[list[str] | None, Option("--drop", metavar="CLASS", help="Leave a class out. Repeatable.")]
KeepNormal = Annotated[bool, Option("--keep-normal", help="Keep samples of normal tissue.")]
PatientColumn = Annotated[
    str | None, Option("--patient-column", metavar="COLUMN", help="The column that names each sample's patient.")
]
IdColumn = Annotated[str | None, Option("--id-column", metavar="COLUMN", help="The column that holds the ids.")]
Decimal = Annotated[
    str | None, Option("--decimal", metavar=".|,", help="The decimal mark, if the numbers leave doubt.")
]
Missing = Annotated[
    list[str] | None, Option("--missing", metavar="TEXT", help="Another spelling of a missing value. Repeatable.")
]
NotMissing = Annotated[
    list[str] | None,
    Option("--not-missing", metavar="TEXT", help="A spelling, such as n/a, that is a class. Repeatable."),
]
Zero = Annotated[
    list[str] | None,
    Option("--zero", metavar="TEXT", help="A spelling, such as NA, that means 0 in the data. Repeatable."),
]
Measure = Annotated[
    str | None, Option("--measure", metavar="NAME", help="Which GDC or Firehose column, or AnnData layer, to read.")
]

# The multi-omics model
Budget = Annotated[
    str,
    Option("--budget", metavar="N|cv|all", help="Columns that the lasso keeps in each modality; cv chooses how many."),
]
CascadeTrees = Annotated[
    int | None, Option("--cascade-trees", min=3, metavar="N", help="Trees in each cascade forest.  [default: --trees]")
]
Voters = Annotated[
    str | None,
    Option("--voters", metavar="NAMES", help="Sparse models, separated by commas, that vote in the deep forest."),
]
Smote = Annotated[bool, Option("--smote", help="Sparse models: oversample the smaller classes in each training fold.")]
Noise = Annotated[float, Option("--noise", min=0, metavar="S", help="Sparse models: Gaussian noise on training rows.")]
TopK = Annotated[int | None, Option("--top-k", min=1, metavar="K", help="Sparse models: columns to keep by lasso.")]

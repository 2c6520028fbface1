"""Lists of gene or metabolite names."""

import re

from mlwgpu.io.atomic import PathLike
from mlwgpu.io.log import examples
from mlwgpu.io.names import FEATURE_HEADINGS, find_column, squash
from mlwgpu.io.records import cells_of, split_lines
from mlwgpu.io.sources import WORKBOOK_SUFFIXES, Source, read_lines
from mlwgpu.io.tables import read_text_table
from mlwgpu.io.workbook import workbook_records

_HEADINGS = FEATURE_HEADINGS | {"id", "name", "names", "metabolite", "metabolites", "compound"}
_LINES_OF_TITLE = 5


def read_names(path: PathLike, column: str | None = None) -> list[str]:
    """One column of a table, or else a name a line, below a heading such as `gene` if there is one."""
    source = Source.of(path)
    if column is not None:
        table = read_text_table(path)
        return [name for name in table[find_column(table.columns, column, source.name)] if name]

    workbook = source.suffix in WORKBOOK_SUFFIXES
    names: list[str] = []
    for record in workbook_records(source) if workbook else split_lines(read_lines(source), "\t", source.name):
        # Commas do not part names, since metabolites' names hold them, but spreadsheets leave some at the ends.
        cells = [name for cell in cells_of(record) if (name := cell.strip(",; "))]
        if not cells or cells[0].startswith("#"):
            continue
        if len(names) < _LINES_OF_TITLE and _HEADINGS & set(map(squash, parts := re.split("[,;]", cells[0]))):
            cells[:1] = parts  # a table's header after all
        if len(cells) > 1:
            raise ValueError(
                f"Line {record[0]} of {source.name} has several cells ({examples(cells, 3)}). "
                "Give one name a line, or name the column with --column or --universe-column."
            )
        names += cells
    heading = next((at for at, name in enumerate(names[:_LINES_OF_TITLE]) if squash(name) in _HEADINGS), -1)
    return names[heading + 1 :]

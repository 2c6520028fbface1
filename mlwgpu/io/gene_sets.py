"""Gene sets in the GMT format."""

from mlwgpu.io.atomic import PathLike
from mlwgpu.io.log import examples
from mlwgpu.io.records import cells_of, split_lines
from mlwgpu.io.sources import Source, read_lines


def read_gmt(path: PathLike) -> dict[str, list[str]]:
    """The members of each set, once each, in the file's order. A line is a name, a description and the members."""
    source = Source.of(path)
    sets: dict[str, list[str]] = {}
    for record in split_lines(read_lines(source), "\t", source.name):
        cells = cells_of(record)
        if cells[0].startswith("#"):
            continue
        if len(cells) < 2 or not cells[0]:
            raise ValueError(
                f"Line {record[0]} of {source.name} ({examples(cells, 3)}) is not a gene set. "
                "A GMT line has a name, a description and the members, with tabs between them."
            )
        members = list(dict.fromkeys(filter(None, cells[2:])))
        if set(sets.setdefault(cells[0], members)) != set(members):
            raise ValueError(f"{source.name} has two different sets called {cells[0]!r}; one is on line {record[0]}.")
    if not any(sets.values()):
        raise ValueError(f"{source.name} holds no gene set with a member.")
    return sets

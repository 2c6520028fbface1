"""`mlwgpu enrich`."""

from typing import Annotated

from typer import Argument, Option

from mlwgpu.cli import options
from mlwgpu.cli.output import print_table, say
from mlwgpu.cli.results import check_result

_SETS_SHOWN = 10


def enrich(
    names: Annotated[str, Argument(metavar="LIST", help="The genes or metabolites to test, one a line.")],
    pathways: Annotated[str, Option(metavar="FILE", help="The pathways, as a GMT file.")],
    universe: Annotated[str, Option(metavar="FILE", help="All that could have been in the list, one a line.")],
    out: options.OutFile,
    column: Annotated[str | None, Option("--column", metavar="COLUMN", help="If LIST is a table: its names.")] = None,
    universe_column: Annotated[str | None, Option(metavar="COLUMN", help="The same for the universe.")] = None,
) -> None:
    """Test which pathways hold more of a list than chance would put there.

    Writes a CSV file with each pathway's hypergeometric p-value, adjusted by Benjamini-Hochberg.

    \b
    Example:
      mlwgpu enrich chosen.txt --pathways hallmarks.gmt --universe measured.txt --out pathways.csv
    """
    from mlwgpu.io.gene_sets import read_gmt
    from mlwgpu.io.name_lists import read_names
    from mlwgpu.io.safe_csv import write_csv
    from mlwgpu.study import enrichment

    check_result(out, [names, pathways, universe])
    table = enrichment.enrich(read_names(names, column), read_gmt(pathways), read_names(universe, universe_column))
    write_csv(table.assign(members=table["members"].map("|".join)), out, index=False)
    rows = [
        (row.set, f"{row.overlap} of {row.size}", f"{row.p:.2g}", f"{row.adjusted_p:.2g}")
        for row in table.head(_SETS_SHOWN).itertuples()
    ]
    print_table(("Set", "In the list", "p", "Adjusted p"), rows)
    enriched = (table["adjusted_p"] <= 0.05).sum()
    say(f"{enriched:,} of {len(table):,} sets have an adjusted p of 0.05 or less. All are in {out}")

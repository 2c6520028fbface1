"""Small files for the readers' tests."""

import numpy as np
import pandas as pd

CLEAN = "id,g1,g2,g3\ns1,1.5,-0.25,1200\ns2,2.25,,35\ns3,1e-05,4.5,0\n"
EXPECTED = pd.DataFrame(
    [[1.5, -0.25, 1200], [2.25, np.nan, 35], [1e-05, 4.5, 0]],
    index=pd.Index(["s1", "s2", "s3"], name="id"),
    columns=["g1", "g2", "g3"],
    dtype=float,
)


def write(folder, text, name="table.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def tabs(*rows):
    """Rows written with spaces, as tab-separated text. An underscore alone is an empty cell, and ~ is a space."""
    cells = (["" if cell == "_" else cell.replace("~", " ") for cell in row.split()] for row in rows)
    return "".join("\t".join(row) + "\n" for row in cells)


def dropped(log):
    return {name: entry.reason for entry in log.dropped for name in entry.names}


GCT = tabs("#1.2", "2 3", "NAME Description a b c", "p1 na 1 2 3", "p2 7 4 5 6.5")
GEO = tabs(
    '!Series_title "A,~study"',
    '!Sample_title "one" "two" "three"',
    '!Sample_geo_accession "GSM1" "GSM2" "GSM3"',
    '!Sample_characteristics_ch1 "dose:~n/a" "sex:~f" "dose:~high:~5"',
    '!Sample_characteristics_ch1 "sex:~m" "dose:~low" ""',
    "!series_matrix_table_begin",
    '"ID_REF" "GSM1" "GSM2" "GSM3"',
    '"7" 1 2 null',
    '"8" 4 5 6',
    "!series_matrix_table_end",
)
FIREHOSE = tabs(
    "Hybridization~REF" + " TCGA-AA-0001-01A" * 3 + " TCGA-AA-0002-01A" * 3,
    "Composite~Element~REF" + " Beta_value Gene_Symbol Chromosome" * 2,
    "cg1 0.5 TP53 17 0.25 TP53 17",
    "cg2 NA A;B X 0.75 A;B X",
)

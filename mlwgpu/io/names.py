"""What the names of columns and rows say about a table."""

import difflib
import re
from collections.abc import Iterable, Sequence

from mlwgpu.io.log import examples


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each is in the form that `squash` gives.
SAMPLE_HEADINGS = _words(
    "id ids sample samples sampleid sampleids samplename barcode samplebarcode bcrsamplebarcode samplesubmitterid "
    "sampleidentifier tumorsamplebarcode geoaccession specimenid"
)
PATIENT_HEADINGS = _words(
    "patient patientid patientbarcode patientidentifier bcrpatientbarcode caseid casesubmitterid casessubmitterid "
    "submitterid subject subjectid donor donorid participant participantid individual individualid"
)
FEATURE_HEADINGS = _words(
    "gene genes geneid genename genesymbol symbol hugosymbol entrezgeneid entrezid ensemblid ensemblgeneid probe "
    "probes probeid probeset probesetid idref ilmnid cpg mirna mirnaid feature features featureid transcriptid "
    "proteinid attribname entitystableid hybridizationref hybridizationr sampleref compositeelementref"
)
ANNOTATION_HEADINGS = FEATURE_HEADINGS | _words(
    "name description locusid cytoband chr chrom chromosome start end strand length genetype genomiccoordinate gweight"
)
INDEX_HEADINGS = _words("unnamed0 indexlevel0 index rownames") | {""}
ID_HEADINGS = SAMPLE_HEADINGS | PATIENT_HEADINGS
HEADINGS = ID_HEADINGS | FEATURE_HEADINGS | INDEX_HEADINGS | {"name"}

SAMPLE_NAME = re.compile(r"TCGA[-._]|TARGET[-._]\d|GTEX[-._]|GSM\d+$|[SED]RR\d+$", re.IGNORECASE)
FEATURE_NAME = re.compile(r"ENS[A-Z]*[GT]\d{6}|cg\d{8}$|(hsa|mmu)[-.](mi[rR]|let)|ILMN_\d|\S+_at$|\S+\|\d+$")
LANDMARK_GENES = _words("A1BG A2M ACTB BRCA1 EGFR GAPDH KRAS MYC PTEN TP53 Actb Gapdh Trp53")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def squash(name: str) -> str:
    """`name` without letter case, spaces or punctuation."""
    return _NOT_ALPHANUMERIC.sub("", name.casefold())


def find_columns(columns: Iterable[str], name: str) -> list[str]:
    """The columns called exactly `name`, or failing that, those that differ in letter case and spacing alone."""
    columns = list(columns)
    if name in columns:
        return [column for column in columns if column == name]
    spaced = re.compile(r"[\s_]+".join(map(re.escape, re.split(r"[\s_]+", name.strip()))), re.IGNORECASE)
    return list(filter(spaced.fullmatch, columns))


def find_column(columns: Iterable[str], name: str, source: str) -> str:
    """The one column that `name` means, or an error that lists the nearest."""
    columns = list(columns)
    found = find_columns(columns, name)
    if len(found) > 1:
        raise ValueError(f"{source} has {len(found)} columns called {name!r}: {examples(found)}. Rename all but one.")
    if not found:
        raise no_such_column(columns, name, source)
    return found[0]


def no_such_column(columns: Sequence[str], name: str, source: str) -> ValueError:
    by_case = {column.casefold(): column for column in columns[:10_000]}
    holding = [key for key in by_case if name.casefold() in key]
    near = dict.fromkeys(by_case[key] for key in [*difflib.get_close_matches(name.casefold(), by_case), *holding])
    hint = f" The nearest are {examples(near)}." if near else ""
    return ValueError(f"There is no column {name!r} in {source}.{hint} Its columns are {examples(columns, 12)}.")

"""The parts of a report that say what was read, and how the run can be repeated."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mlwgpu.io.log import ReadLog
from mlwgpu.report.page import Section

_MOST_LISTED = 2000


def add_reading(section: Section, log: ReadLog) -> None:
    """Every sample and column that was dropped, and every spelling of a missing value."""
    for change in log.changes:
        section.text(change)
    if not log.dropped:
        section.text("No sample or column was dropped.")
    else:
        rows = [
            (f"{entry.kind}s", entry.source, entry.reason, len(entry.names), _listed(entry.names))
            for entry in log.dropped
        ]
        section.table(pd.DataFrame(rows, columns=["What", "From", "Reason", "Count", "Which"]), "Dropped")
    if log.missing:
        rows = [(one.source, one.text or "(empty cell)", one.count, one.read_as) for one in log.missing]
        section.table(pd.DataFrame(rows, columns=["In", "Spelling", "Cells", "Read as"]), "Missing values")
        section.text("If a spelling means something else there, --zero or --not-missing says so.")


def _listed(names: list[str]) -> str:
    rest = f", and {len(names) - _MOST_LISTED:,} more, all listed in metrics.json" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + rest


def add_settings(section: Section, settings: Mapping[str, Any], versions: Mapping[str, str]) -> None:
    def written(value: Any) -> str:
        return "; ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    facts = {name.replace("_", " "): written(value) for name, value in settings.items()}
    section.facts(facts | {"versions": ", ".join(f"{name} {version}" for name, version in versions.items())})

"""The parts of a report that say what was read, and how the run can be repeated."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mlwgpu.io.log import Dropped, ReadLog, examples
from mlwgpu.report.page import Section

_SHOWN = 5


def add_reading(section: Section, log: ReadLog) -> None:
    """Every sample and column that was dropped, and every spelling of a missing value."""
    for change in log.changes:
        section.text(change)
    _dropped(section, log.dropped)
    if log.missing:
        rows = [(one.source, one.text or "(empty cell)", one.count, one.read_as) for one in log.missing]
        section.table(pd.DataFrame(rows, columns=["In", "Spelling", "Cells", "Read as"]), "Missing values")
        section.text("If a spelling means something else there, --zero or --not-missing says so.")


def _dropped(section: Section, dropped: list[Dropped]) -> None:
    if not dropped:
        section.text("No sample or column was dropped.")
        return
    rows = [(f"{one.kind}s", one.source, one.reason, len(one.names), examples(one.names, _SHOWN)) for one in dropped]
    section.table(pd.DataFrame(rows, columns=["What", "From", "Reason", "Count", "Which"]), "Dropped")
    for one in (one for one in dropped if len(one.names) > _SHOWN):
        caption = f"All {len(one.names):,} {one.kind}s dropped from {one.source} ({one.reason})"
        section.table(pd.DataFrame({"Names": [", ".join(one.names)]}), caption, folded=True)


def add_settings(section: Section, settings: Mapping[str, Any], versions: Mapping[str, str]) -> None:
    def written(value: Any) -> str:
        return "; ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    facts = {name.replace("_", " "): written(value) for name, value in settings.items()}
    section.facts(facts | {"versions": ", ".join(f"{name} {version}" for name, version in versions.items())})

"""Where results go: the checks before the long work, and the folder that a study leaves."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlwgpu.cli.output import say
from mlwgpu.io.atomic import atomic_folder, check_output

if TYPE_CHECKING:
    from mlwgpu.report.page import Page

_REPORT, _METRICS = "report.html", "metrics.json"
_NOT_SETTINGS = ("out", "profile", "quiet", "scheduler")


def check_result(out: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuses a file that cannot be written, or that is one of the command's `[NAME=]FILE[#PART]` inputs."""
    check_output(out)
    for entry in map(str, filter(None, inputs)):
        paths = (entry, entry.partition("=")[2])
        if out.resolve() in [Path(file).expanduser().resolve() for p in paths for file in (p, p.rpartition("#")[0])]:
            raise ValueError(f"The output {out} is also an input, which would be lost. Name another file.")


def check_results(out: Path, names: Iterable[str], inputs: Sequence[str | None]) -> None:
    """Refuses a folder that could not take the report, the metrics and the files `names`."""
    check_output(out, folder=True)
    for name in (_REPORT, _METRICS, *names):
        check_result(out / name, inputs)


def settings_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were set, and that bear on the results."""
    return {
        name: value
        for name, value in given.items()
        if name not in _NOT_SETTINGS and value is not False and value not in (None, [], ())
    }


@contextmanager
def results_folder(out: Path, page: "Page", figures: Mapping[str, Any]) -> Iterator[Path]:
    """Yields a draft of `out` that holds the report and the metrics, for the study's other files."""
    from mlwgpu.study.record import to_json

    with atomic_folder(out) as draft:
        (draft / _REPORT).write_text(page.render(), encoding="utf-8")
        (draft / _METRICS).write_text(to_json({"answer": page.answer, **figures}), encoding="utf-8")
        yield draft


def print_answer(answer: str, out: Path) -> None:
    say(f"{answer}\nThe report is {out / _REPORT}")

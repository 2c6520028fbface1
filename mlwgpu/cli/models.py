"""Models that pass from one command to another, perhaps on another machine."""

from pathlib import Path
from typing import Any

_SPELLINGS = ("missing", "zero")
_REMEMBERED = (*_SPELLINGS, "measure", "keep_normal", "smiles")


def run_on(model: Any, device: str = "auto", jobs: int | None = None) -> Any:
    """Tells every fitted part where to compute; `set_params` would reach only the unfitted ones."""
    from mlwgpu.saving import Saveable

    place, waiting, seen = {"device": device, "n_jobs": jobs or -1, "verbose": 0}, [model], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, Saveable):
            vars(part).update({name: value for name, value in place.items() if name in vars(part)})
            waiting += vars(part).values()
        elif isinstance(part, dict | list | tuple):
            waiting += part.values() if isinstance(part, dict) else part
    return model


def save_model(model: Any, given: dict[str, Any], path: Path) -> None:
    """With the options that its files were read by, since new files must be read the same way."""
    model.reading_ = {name: given[name] for name in _REMEMBERED if name in given}
    run_on(model).save(path)


def as_when_fitted(model: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The options of `predict`, completed by those that `save_model` kept."""
    kept = getattr(model, "reading_", {})
    joined = {name: [*(kept.get(name) or ()), *(given[name] or ())] for name in _SPELLINGS}
    return given | {name: given[name] or kept.get(name) for name in _REMEMBERED} | joined

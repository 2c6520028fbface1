"""Who grows the random forests of a scanner or cascade. Whoever does, they end up as our `Trees`."""

from collections.abc import Iterator, Sequence
from importlib import import_module

from mlwgpu.forest.checks import one_of
from mlwgpu.forest.training import Plan, Training
from mlwgpu.forest.trees import Trees

ENGINES = ("native", "sklearn", "cuml")


def grow_forests(engine: str, training: Training, plans: Sequence[Plan]) -> Iterator[Trees]:
    """Forests with random cuts are always ours: cuML has none."""
    if one_of("engine", engine, ENGINES) == "native":
        yield from training.grow(plans)
        return
    ours = training.grow([plan for plan in plans if plan.settings.random_cuts])
    for plan in plans:
        yield (
            next(ours)
            if plan.settings.random_cuts
            else import_module("mlwgpu.forest.adapter").grow(engine, training, plan)
        )

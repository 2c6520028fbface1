"""Who grows the random forests of a scanner or cascade. Whoever does, they end up as our `Trees`."""

from collections.abc import Iterator, Sequence

from mlwgpu.device import CUDA, missing_for_cuda
from mlwgpu.extras import require
from mlwgpu.forest import adapter
from mlwgpu.forest.checks import one_of
from mlwgpu.forest.libraries import LIBRARIES
from mlwgpu.forest.runtime import Runtime
from mlwgpu.forest.training import Plan, Training
from mlwgpu.forest.trees import Trees

ENGINES = ("native", *LIBRARIES)


def check_engine(engine: str, runtime: Runtime) -> None:
    """Raises if the engine is unknown, is not installed, or cannot run where it is asked to."""
    if one_of("engine", engine, ENGINES) != "native" and runtime.client is not None:
        raise ValueError(f"engine={engine!r} cannot use a Dask client. Use engine='native', or client=None.")
    if engine == "cuml":
        if runtime.device is not CUDA:
            cause = " and ".join(missing_for_cuda()) or "device or MLWGPU_DEVICE asks for the CPU"
            raise ValueError(
                f"engine='cuml' runs only on a GPU, with the extra cuml installed, but {cause}. "
                "engine='native' runs anywhere."
            )
        require("cuml.ensemble", "cuml")


def grow_forests(engine: str, training: Training, plans: Sequence[Plan]) -> Iterator[Trees]:
    """Forests with random cuts are always ours: cuML has none."""
    check_engine(engine, training.runtime)
    if engine != "native" and any(plan.settings.min_weight_fraction_leaf for plan in plans):
        raise ValueError(f"min_weight_fraction_leaf needs engine='native', and engine is {engine!r}.")
    is_ours = [engine == "native" or plan.settings.random_cuts for plan in plans]
    ours = training.grow([plan for plan, native in zip(plans, is_ours, strict=True) if native])
    for plan, native in zip(plans, is_ours, strict=True):
        yield next(ours) if native else adapter.grow(engine, training, plan)

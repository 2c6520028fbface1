"""Runs the CUDA kernels as plain Python, a greenlet for each thread, so that they can be tested with no GPU.

It checks logic, indices, and that a warp's lanes meet at the same call. It sees neither races nor compiler faults.
"""

import itertools
import sys
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace
from unittest import mock

import numpy as np
from greenlet import getcurrent, greenlet

from mlwgpu import device
from mlwgpu.forest import trees
from tests.cuda import fake_cupy

GARBAGE = 0x5A


def _run_block(body, n_threads):
    threads = [greenlet(np.errstate(over="ignore")(body)) for _ in range(n_threads)]  # hashes wrap on purpose

    def resume(i, *value):
        cuda.threadIdx = SimpleNamespace(x=i)
        return threads[i].switch(*value)  # what the thread waits for next; None when it has ended

    waits = [resume(i) for i in range(n_threads)]
    while any(waits):
        for first in range(0, n_threads, 32):
            lanes = range(first, min(first + 32, n_threads))
            while any(waits[i] and waits[i].combine for i in lanes):
                assert len({waits[i] and waits[i].place for i in lanes}) == 1, "a warp's lanes diverged"
                values = [waits[i].value for i in lanes]
                for i in lanes:
                    waits[i] = resume(i, waits[i].combine(values, i - first))
        assert len({wait and wait.place for wait in waits}) == 1, "a block's threads diverged at a barrier"
        anyone = any(wait and wait.value for wait in waits)
        waits = [wait and resume(i, anyone) for i, wait in enumerate(waits)]


def _meet(combine, value=None):
    place, frame = [], sys._getframe(2)
    while frame:
        place.append(frame.f_lasti)
        frame = frame.f_back
    return getcurrent().parent.switch(SimpleNamespace(place=tuple(place), combine=combine, value=value))


def _garbage(size, dtype):
    return np.full(size * np.dtype(dtype).itemsize, GARBAGE, np.uint8).view(dtype)


def _atomic(combine):
    def update(array, index, value):
        assert index >= 0
        old = array[index]
        array[index] = combine(old, array.dtype.type(value))
        return old

    return update


def _mask(flags):
    return np.uint32(sum(bool(flag) << lane for lane, flag in enumerate(flags)))


cuda = SimpleNamespace(
    local=SimpleNamespace(array=_garbage),
    atomic=SimpleNamespace(add=_atomic(np.add), max=_atomic(max), or_=_atomic(np.bitwise_or)),
    popc=lambda x: int(x).bit_count(),
    clz=lambda x: 32 - int(x).bit_length(),
    syncthreads=lambda: _meet(None),
    syncthreads_or=lambda flag: _meet(None, flag),
    syncwarp=lambda: _meet(lambda values, me: None),
    ballot_sync=lambda _, flag: _meet(lambda values, me: _mask(values), flag),
    match_any_sync=lambda _, x: _meet(lambda values, me: _mask(other == x for other in values), x),
    shfl_sync=lambda _, x, lane: _meet(lambda values, me: values[lane], x),
    shfl_xor_sync=lambda _, x, bit: _meet(lambda values, me: values[me ^ bit], x),
    shfl_up_sync=lambda _, x, by: _meet(lambda values, me: values[me - by] if me >= by else x, x),
)


def _as_block_sees(argument, shared_bytes):
    if isinstance(argument, tuple):
        return type(argument)(*(_as_block_sees(field, shared_bytes) for field in argument))
    if type(argument).__name__ == "Shared":
        return _garbage(argument.size or shared_bytes // np.dtype(argument.dtype).itemsize, argument.dtype)
    if isinstance(argument, np.ndarray):
        assert isinstance(argument, fake_cupy.ndarray), "a kernel was handed an array on the host"
        assert argument.flags.c_contiguous
        return argument.view(np.ndarray).reshape(-1)
    return np.int64(argument)


def _launch(kernel, grid, threads, *arguments, shared_bytes=0):
    module, name = kernel.name.split(".")
    function = getattr(import_module(f"mlwgpu.kernels.cuda.code.{module}"), name)
    launch = import_module("mlwgpu.kernels.cuda.launch")
    launched.add((tuple(kernel), tuple(launch.flatten(argument, []) for argument in arguments)))
    grid = grid if isinstance(grid, tuple) else (grid, 1)
    assert min(grid) > 0 and 0 < threads <= 65536 // kernel.max_registers and shared_bytes <= 47 * 1024
    cuda.gridDim, cuda.blockDim = SimpleNamespace(x=grid[0], y=grid[1]), SimpleNamespace(x=threads)
    for x, y in itertools.product(*map(range, grid)):
        cuda.blockIdx = SimpleNamespace(x=x, y=y)
        _run_block(partial(function, *(_as_block_sees(each, shared_bytes) for each in arguments)), threads)


launched = set()  # every kernel that has run, with the forms of its arguments


def _forget_device():
    for name in [name for name in sys.modules if name.startswith("mlwgpu.kernels.cuda")]:
        del sys.modules[name]
    for name in ("xp", "kernels"):
        vars(device.CUDA).pop(name, None)
    trees._whole_jury.cache_clear()


@contextmanager
def emulated_gpu():
    """Inside, `device="cuda"` means the emulator, and the value stands in for CuPy."""
    toolkit = ModuleType("toolkit")
    vars(toolkit).update(cuda=cuda, constructible=lambda record: record)
    real_cupy = sys.modules.get("cupy")
    _forget_device()
    sys.modules.update({"cupy": fake_cupy, "mlwgpu.kernels.cuda.code.toolkit": toolkit})
    launch = import_module("mlwgpu.kernels.cuda.launch")
    try:
        with (
            mock.patch.object(launch.Kernel, "__call__", _launch),
            mock.patch.object(launch, "_count_warps", lambda device_id: 4),
            mock.patch.object(device, "find_spec", lambda name: True),
            mock.patch.object(device, "_count_gpus", lambda: 1),
        ):
            device.missing_for_cuda.cache_clear()
            yield fake_cupy
    finally:
        device.missing_for_cuda.cache_clear()
        _forget_device()
        sys.modules.pop("cupy")
        if real_cupy:
            sys.modules["cupy"] = real_cupy

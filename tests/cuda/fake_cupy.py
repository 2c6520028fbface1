"""NumPy dressed as CuPy. As in CuPy, arithmetic that mixes its arrays with the host's is an error."""

from types import SimpleNamespace

import numpy as np

FREE_BYTES = 1 << 32


def _bare(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_bare, value))
    if type(value) is np.ndarray and value.ndim:
        raise TypeError("An array on the host was mixed with arrays on the GPU.")
    return value.view(np.ndarray) if isinstance(value, ndarray) else value


def _dressed(value):
    return np.asarray(value).view(ndarray) if isinstance(value, np.ndarray | np.generic) else value


class ndarray(np.ndarray):
    @property
    def data(self):
        return SimpleNamespace(ptr=0)

    def get(self):
        return self.view(np.ndarray).copy()

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        options = {name: _bare(value) for name, value in options.items()}
        return _dressed(getattr(ufunc, method)(*_bare(inputs), **options))


def _on_device(function):
    return lambda *arguments, **options: _dressed(function(*_bare(arguments), **options))


def asarray(array, dtype=None):
    return np.asarray(array, dtype).view(ndarray) if isinstance(array, ndarray) else _dressed(np.array(array, dtype))


def empty(shape, dtype=float):
    array = np.empty(shape, dtype)
    array.view(np.uint8)[...] = 0x5A  # so that reading what was never written shows
    return _dressed(array)


asnumpy = ndarray.get
lib = SimpleNamespace(stride_tricks=SimpleNamespace(as_strided=_on_device(np.lib.stride_tricks.as_strided)))
cuda = SimpleNamespace(
    runtime=SimpleNamespace(getDevice=lambda: 0, memGetInfo=lambda: (FREE_BYTES, FREE_BYTES)),
    get_current_stream=lambda: SimpleNamespace(synchronize=lambda: None),
)


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


def __getattr__(name):
    found = getattr(np, name)
    return _on_device(found) if callable(found) and not isinstance(found, type) else found

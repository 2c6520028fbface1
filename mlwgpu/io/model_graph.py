"""A model as JSON and tensors of bytes, and back.

The JSON is a list of parts: objects and arrays, each once, after the parts that it refers to. The last is the model.
Within a part, None, booleans, integers, finite floats, strings and lists are themselves, and any other value is
`{kind: [fields]}`.

Only attributes, lists, tuples and dicts' values may refer to a part (`linked`), and each tensor serves once. So nothing
is copied or hashed twice, and a small file cannot ask for much memory.
"""

import json
import math
import sys
from typing import Any

import numpy as np

from mlwgpu.device import to_host
from mlwgpu.io import model_classes, model_foreign, model_values
from mlwgpu.saving import Saveable

Tensors = dict[str, np.ndarray]

_PART_KINDS = {"object", "skops", *(kind.name for kind in model_values.KINDS if kind.shared)}


class Writer:
    def __init__(self) -> None:
        self.foreign_types: set[str] = set()
        self._tensors: Tensors = {}
        self._parts: list[dict] = []
        self._seen: dict[int, tuple[Any, int | None]] = {}  # holds each value, so that its id is not used again

    def write(self, model: Saveable) -> Tensors:
        self._add_part(model)
        text = json.dumps(self._parts, separators=(",", ":"), allow_nan=False)
        return {"model": np.frombuffer(text.encode(), np.uint8), **self._tensors}

    def _encode(self, value: Any, linked: bool = False) -> Any:
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if type(value) in (list, range):
            return [self._encode(item, linked) for item in value]
        if type(value) is tuple:
            return {"tuple": self._encode(list(value), linked)}
        if type(value) is dict:
            return {"dict": [[self._encode(key), self._encode(item, linked)] for key, item in value.items()]}
        if type(value) is memoryview:
            self._tensors[name := str(len(self._tensors))] = np.frombuffer(value, np.uint8)
            return {"tensor": [name]}
        if _is_dask_client(value):
            return None
        kind = model_values.kind_of(value)
        if linked and (kind is None or kind.shared):
            return {"part": [self._add_part(value)]}
        return self._encode_fields(value, linked)

    def _add_part(self, value: Any) -> int:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, None
            self._parts.append(self._encode_fields(value, linked=True))
            self._seen[id(value)] = value, len(self._parts) - 1
        number = self._seen[id(value)][1]
        if number is None:
            raise ValueError(f"A {type(value).__name__} in it contains itself.")
        return number

    def _encode_fields(self, value: Any, linked: bool) -> dict:
        value = to_host(value)
        if kind := model_values.kind_of(value):
            return {kind.name: self._encode(list(kind.take_apart(value)))}
        if model_classes.is_ours(type(value)):
            return self._encode_object(value, linked)
        archive, types = model_foreign.dump(value)
        self.foreign_types.update(types)
        return {"skops": [self._encode(memoryview(archive))]}

    def _encode_object(self, instance: Saveable, linked: bool) -> dict:
        name = model_classes.public_name(type(instance))
        state, settings = model_classes.take_apart(instance)
        attributes = []
        for key, value in state.items():
            try:
                attributes.append([key, self._encode(value, linked)])
            except ValueError as error:
                error.add_note(f"It is in {name}.{key}.")
                raise
        return {"object": [name, {"dict": attributes}, self._encode(settings)]}


class Reader:
    def __init__(self, tensors: Tensors, trusted: set[str]) -> None:
        self._tensors = dict(tensors)
        self._parts: list[Any] = []
        self._builders = {
            **{kind.name: kind.build for kind in model_values.KINDS},
            "tensor": self._tensors.pop,
            "skops": lambda archive: model_foreign.load(archive.tobytes(), trusted),
        }

    def read(self) -> Saveable:
        for node in json.loads(self._tensors.pop("model").tobytes()):
            if type(node) is not dict or not node.keys() <= _PART_KINDS:
                raise ValueError(f"Part {len(self._parts)} is neither an object nor an array.")
            self._parts.append(self._decode(node, linked=True))
        if not isinstance(self._parts[-1], Saveable):
            raise ValueError(f"It holds a {type(self._parts[-1]).__name__}, not a model.")
        return self._parts[-1]

    def _decode(self, node: Any, linked: bool = False) -> Any:
        if type(node) is list:
            return [self._decode(item, linked) for item in node]
        if type(node) is not dict:
            return node
        match list(node.items()):
            case [("tuple", list(items))]:
                return tuple(self._decode(items, linked))
            case [("dict", list(pairs))]:
                return {self._decode(key): self._decode(item, linked) for key, item in pairs}
            case [("part", [int(number)])] if linked and 0 <= number < len(self._parts):
                return self._parts[number]
            case [("object", [str(name), {"dict": _} as state, {"dict": _} as settings])]:
                return model_classes.build(name, self._decode(state, linked), self._decode(settings))
            case [(kind, list(fields))] if kind in self._builders:
                return self._builders[kind](*self._decode(fields))
        raise ValueError(f"It holds a value that is unknown or out of place: {node!r:.80}.")


def _is_dask_client(value: Any) -> bool:
    return "distributed" in sys.modules and isinstance(value, sys.modules["distributed"].Client)

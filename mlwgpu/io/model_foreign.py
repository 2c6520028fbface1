"""A user's own objects in a model file, such as an extra voter. skops stores them, outside our format's promise."""

import io
import zipfile
from typing import Any

from mlwgpu.extras import require


def dump(value: Any) -> tuple[bytes, list[str]]:
    """The archive, and the types in it that skops does not trust."""
    skops = require("skops.io", "skops")
    try:
        archive = skops.dumps(value)
        untrusted = skops.get_untrusted_types(data=archive)
        skops.loads(archive, trusted=untrusted)  # it writes a lambda or a local class, but cannot read one
    except Exception as error:
        raise ValueError(
            f"skops cannot store a {type(value).__name__} ({error}). Functions and classes need a name in a module."
        ) from error
    return archive, untrusted


def load(archive: bytes, trusted: set[str]) -> Any:
    skops = require("skops.io", "skops")
    with zipfile.ZipFile(io.BytesIO(archive)) as members:
        if sum(member.file_size for member in members.infolist()) > len(archive):
            raise ValueError("An estimator in it would unpack to more than its own size.")
    needed = skops.get_untrusted_types(data=archive)
    if not trusted.issuperset(needed):
        raise ValueError(
            f"It holds a user's own estimator, made of types that could run code: {sorted(set(needed) - trusted)}. "
            "If you trust the file's source, name them: mlwgpu.load(path, trusted=[...])."
        )
    return skops.loads(archive, trusted=needed)

"""A tree of labels."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from mlwgpu.io.atomic import PathLike
from mlwgpu.io.labels import label_key
from mlwgpu.io.log import examples
from mlwgpu.io.names import find_column
from mlwgpu.io.tables import read_text_table
from mlwgpu.saving import Saveable

MAX_DEPTH = 32
MAX_LABELS = 100_000
MAX_JSON_BYTES = 2**25
ROOT = 0

Edge = tuple[Any, Any]  # (parent, child); a parent of None says only that the child exists


class LabelTree(Saveable):
    """Labels and their groups, under an unnamed root. Node 0 is that root, and a parent precedes its children.

    Names match as text, in any letter case, so the label 3 is the node "3".
    """

    def __init__(self, edges: Iterable[Edge]) -> None:
        spelling, parent_of = _collect(edges)
        children: dict[str | None, list[str]] = {}
        for key in spelling:
            children.setdefault(parent_of.get(key), []).append(key)

        keys: list[str | None] = [None]
        parents, depths = [-1], [0]
        for node, key_above in enumerate(keys):  # grows as it goes: breadth first
            for key in children.get(key_above, []):
                _check_depth(depths[node] + 1)
                keys.append(key)
                parents.append(node)
                depths.append(depths[node] + 1)
        if looped := spelling.keys() - set(keys):
            raise ValueError(f"The label tree has a loop, at or above {examples(sorted(spelling[k] for k in looped))}.")
        self.names = [spelling[key] if key is not None else "" for key in keys]
        self.parents = np.array(parents)

    @classmethod
    def of(cls, tree: Any) -> Self:
        """From nested dicts and lists, such as {"NS": ["AD", "SQ"], "SC": []}."""
        if isinstance(tree, cls):
            return tree
        if not isinstance(tree, Mapping | list | tuple):
            raise ValueError(f"A label tree is a dict of groups, such as {{'NS': ['AD', 'SQ']}}, not {tree!r:.60}.")
        return cls(_edges(tree, None, 1))

    def find(self, labels: Iterable[Any]) -> np.ndarray:
        """The node of each label."""
        node_of = {label_key(name): node for node, name in enumerate(self.names) if node != ROOT}
        texts = [str(label) for label in labels]
        if unknown := sorted({text for text in texts if label_key(text) not in node_of}):
            raise ValueError(f"The label tree lacks {examples(unknown)}. It holds {examples(self.names[1:])}.")
        return np.array([node_of[label_key(text)] for text in texts], dtype=np.intp)

    def path(self, node: int) -> list[int]:
        """From the root down to `node`."""
        path = [int(node)]
        while path[-1] != ROOT:
            path.append(int(self.parents[path[-1]]))
        return path[::-1]

    def ends(self, nodes: np.ndarray) -> np.ndarray:
        """The distinct `nodes` that have none of the others below them."""
        distinct = np.unique(nodes)
        return np.setdiff1d(distinct, [above for node in distinct for above in self.path(node)[:-1]])

    def branches(self, node: int, nodes: np.ndarray) -> np.ndarray:
        """The child of `node` that leads to each of `nodes`, or -1 for one that is not below it."""
        branch = np.full(len(nodes), -1)
        while nodes.any():
            branch = np.where(self.parents[nodes] == node, nodes, branch)
            nodes = np.maximum(self.parents[nodes], ROOT)
        return branch

    def _check_state(self) -> None:
        n = len(self.names)
        if not (0 < n <= MAX_LABELS + 1 and self.parents.shape == (n,) and self.parents.dtype.kind == "i"):
            raise ValueError("The label tree's names do not fit its parents.")
        below = self.parents[1:]
        if self.parents[ROOT] != -1 or (below < 0).any() or (below >= np.arange(1, n)).any():
            raise ValueError("The label tree's parents do not precede their children.")
        depths = [0]
        for parent in below:
            depths.append(depths[parent] + 1)
        _check_depth(max(depths))

    def __repr__(self) -> str:
        return f"LabelTree({examples(self.names[1:])})"


def read_tree(path: PathLike) -> LabelTree:
    """From a `.json` file of nested groups, or a table with the columns `parent` and `child`."""
    try:
        return LabelTree(_json_edges(Path(path)) if Path(path).suffix.lower() == ".json" else _table_edges(path))
    except RecursionError:
        raise ValueError(f"{path}: A label tree may be {MAX_DEPTH} levels deep, and this one is deeper.") from None
    except ValueError as error:
        raise ValueError(str(error) if Path(path).name in str(error) else f"{path}: {error}") from error


def _json_edges(path: Path) -> Iterator[Edge]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise ValueError(f"A label tree's file may hold {MAX_JSON_BYTES >> 20} MiB, and this one is larger.")
    # As a list of one-key dicts, a key that occurs twice keeps both of its values.
    nested = json.loads(path.read_bytes(), object_pairs_hook=lambda pairs: [dict([pair]) for pair in pairs])
    return _edges(nested, None, 1)


def _table_edges(path: PathLike) -> Iterator[Edge]:
    try:
        table = read_text_table(path)
        parents, children = (table[find_column(table.columns, name, str(path))] for name in ("parent", "child"))
    except ValueError as error:
        advice = "A label tree is a JSON file named *.json, or a table with the columns parent and child."
        raise ValueError(f"{error} {advice}") from error
    for parent, child in zip(parents, children, strict=True):
        if parent or child:
            yield (parent, child) if parent and child else (None, parent or child)


def _edges(branch: Any, parent: Any, nesting: int) -> Iterator[Edge]:
    if nesting > 4 * MAX_DEPTH:  # a level is at most a list of lists of dicts; also ends a dict that holds itself
        _check_depth(nesting)
    if isinstance(branch, Mapping):
        for name, below in branch.items():
            yield parent, name
            yield from _edges(below, name, nesting + 1)
    elif isinstance(branch, Iterable) and not isinstance(branch, str | bytes):
        for item in branch:
            yield from _edges(item, parent, nesting + 1)
    elif branch is not None:
        yield parent, branch


def _collect(edges: Iterable[Edge]) -> tuple[dict[str, str], dict[str, str]]:
    """Each name's first spelling, and its parent, both by `label_key`."""
    spelling: dict[str, str] = {}
    parent_of: dict[str, str] = {}
    for edge in edges:
        names = [str(name).strip() for name in edge if name is not None]
        keys = [label_key(name) for name in names]
        if "" in keys:
            raise ValueError("The label tree has an empty name.")
        if len(keys) == 2 and keys[0] == keys[1]:
            raise ValueError(f"{names[0]!r} is its own parent. A label at the top needs no group around it.")
        for key, name in zip(keys, names, strict=True):
            spelling.setdefault(key, name)
        if len(keys) == 2 and parent_of.setdefault(keys[1], keys[0]) != keys[0]:
            raise ValueError(f"{names[1]!r} has two parents, {spelling[parent_of[keys[1]]]!r} and {names[0]!r}.")
        if len(spelling) > MAX_LABELS:
            raise ValueError(f"A label tree may hold {MAX_LABELS:,} names, and this one has more.")
    if not spelling:
        raise ValueError("The label tree is empty.")
    return spelling, parent_of


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"A label tree may be {MAX_DEPTH} levels deep, and this one is deeper.")

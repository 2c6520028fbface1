"""A tree of labels."""

import json
from collections import Counter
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

    Names are text, so the label 3 is the node "3".
    """

    def __init__(self, edges: Iterable[Edge]) -> None:
        parent_of = _collect(edges)
        children: dict[str, list[str]] = {}
        for name, parent in parent_of.items():
            children.setdefault(parent, []).append(name)

        self.names, parents, depths = [""], [-1], [0]
        for node, above in enumerate(self.names):  # grows as it goes: breadth first
            for name in children.get(above, []):
                _check_depth(depths[node] + 1)
                self.names.append(name)
                parents.append(node)
                depths.append(depths[node] + 1)
        if looped := parent_of.keys() - set(self.names):
            raise ValueError(f"The label tree has a loop, at or above {examples(sorted(looped))}.")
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
        """The node of each label. Letter case and spacing may differ, where that leaves no doubt."""
        exact = {name: node for node, name in enumerate(self.names) if node != ROOT}
        spellings = Counter(map(label_key, exact))
        loose = {label_key(name): node for name, node in exact.items() if spellings[label_key(name)] == 1}
        texts = [str(label) for label in labels]
        node_of = {text: exact.get(text) or loose.get(label_key(text)) for text in set(texts)}
        if unknown := sorted(text for text, node in node_of.items() if node is None):
            raise ValueError(f"The label tree lacks {examples(unknown)}. It holds {examples(self.names[1:])}.")
        return np.array([node_of[text] for text in texts], dtype=np.intp)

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
        edges = _json_edges(Path(path)) if Path(path).suffix.lower() == ".json" else _table_edges(path)
        return LabelTree(_one_spelling(edges))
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


def _one_spelling(edges: Iterable[Edge]) -> Iterator[Edge]:
    """In files, as in a column of labels, names that differ only in case or spacing are one."""
    first: dict[str, str] = {}

    def usual(name: Any) -> str | None:
        return None if name is None else first.setdefault(label_key(str(name)), str(name).strip())

    return ((usual(parent), usual(child)) for parent, child in edges)


def _collect(edges: Iterable[Edge]) -> dict[str, str]:
    """Each name's parent, which is "" at the top."""
    parent_of: dict[str, str] = {}
    for edge in edges:
        names = [str(name) for name in edge if name is not None]
        if "" in names:
            raise ValueError("The label tree has an empty name.")
        for name in names:
            parent_of.setdefault(name, "")
        if len(names) == 2:
            parent, child = names
            if parent == child:
                raise ValueError(f"{child!r} is its own parent. A label at the top needs no group around it.")
            if parent_of[child] not in ("", parent):
                raise ValueError(f"{child!r} has two parents, {parent_of[child]!r} and {parent!r}.")
            parent_of[child] = parent
        if len(parent_of) > MAX_LABELS:
            raise ValueError(f"A label tree may hold {MAX_LABELS:,} names, and this one has more.")
    if not parent_of:
        raise ValueError("The label tree is empty.")
    return parent_of


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"A label tree may be {MAX_DEPTH} levels deep, and this one is deeper.")

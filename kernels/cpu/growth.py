"""Growing trees on the CPU: a thread a tree, depth first."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlwgpu.kernels.cpu.compile import bare_kernel, step, trunk
from mlwgpu.kernels.cpu.lists import Lists, listed_share, make_lists
from mlwgpu.kernels.cpu.search import blind_split, scored_split
from mlwgpu.kernels.cpu.sparse_nodes import listed_split
from mlwgpu.kernels.cpu.threads import run_spans, spans, stop_flag
from mlwgpu.kernels.cpu.vectors import stay_rolled
from mlwgpu.kernels.cpu.workspace import ADDEND_BYTES, CHANNEL_BYTES, FRAME, SORTED, Workspace, make_workspace
from mlwgpu.kernels.layout import (
    MISSING,
    SQUARED_ERROR,
    Array,
    Bag,
    Data,
    Job,
    Part,
    Rule,
    int64,
    leaf_word,
    row_label,
    row_weight,
    uint8,
    uint64,
    with_child,
)
from mlwgpu.kernels.parts import join_parts
from mlwgpu.kernels.rules import (
    bag_weight,
    drawn_row,
    leaf_addend,
    leaf_value,
    may_split,
    most_channels,
    n_addends,
    n_pure_leaves,
    node_key,
    rows_differ,
    settle_split,
    tree_key,
)

WORK_PER_ROW = 100
THREAD_BYTES_PER_ROW = 56  # both halves of the rows, a code, two nodes, a kept row and their copies


class Output(NamedTuple):
    """Where a thread writes its trees. Leaves that need values keep their rows, until `fill_leaves` has read them."""

    nodes: Array
    node_starts: Array
    kept_rows: Array
    kept_starts: Array
    value_starts: Array


@step
def draw_rows(data: Data, bag: Bag, samples: Array, key: int, tree: int, rows: Array) -> int:
    size = int64(0)
    for sample in samples:
        weight = bag_weight(bag, key, tree, sample)
        for nth in range(bag.windows_drawn):  # written either way: a branch here is a coin toss
            rows[uint64(size + nth)] = drawn_row(data, bag, key, sample, nth, weight)
        size += bag.windows_drawn * int64(weight > 0)
    return size


@step
def is_mixed(data: Data, rule: Rule, rows: Array) -> bool:
    for i in range(len(rows) - 1, 0, -1):  # noqa: SIM110 - Numba has no generator expressions
        if rows_differ(data, rule, rows[uint64(i)], rows[0]):
            return True
    return False


@step
def partition(rule: Rule, work: Workspace, rows: Array, moved: Array, chosen: tuple[int, int, int]) -> tuple[int, int]:
    """Moves the rows by `work.codes`, left ones to the front. Returns the split's word and how many went left."""
    _, flip, cut = chosen
    left, gap, missing = uint64(0), uint8(MISSING), False
    for i in range(len(rows)):  # no branch: a row's side is a coin toss
        stay_rolled()
        code = work.codes[i]
        moved[left] = moved[left + uint64(len(rows) - 1 - i)] = rows[i]
        left, gap = left + uint64(code <= uint8(cut)), min(gap, uint8(code - cut - 1))  # a left code wraps far up
    for i in range(len(rows) * rule.may_miss):
        missing |= work.codes[i] == uint8(MISSING + flip)
    n_left = int64(left)
    return settle_split(rule, chosen, cut + 1 + gap, missing, (n_left, len(rows) - n_left)), n_left


@step
def make_leaf(data: Data, rule: Rule, out: Output, nth_tree: int, rows: Array, mixed: bool) -> int:
    weight = int64(0)
    for row in rows:
        stay_rolled()
        weight += row_weight(data, row)
    if not mixed and rule.criterion != SQUARED_ERROR:
        return leaf_word(weight, row_label(data, rows[0]))
    leaf = out.value_starts[nth_tree + 1]
    first = out.kept_starts[leaf]
    for i in range(len(rows)):
        out.kept_rows[uint64(first + i)] = rows[i]
    out.kept_starts[leaf + 1], out.value_starts[nth_tree + 1] = first + len(rows), leaf + 1
    return leaf_word(weight, n_pure_leaves(rule) + leaf - out.value_starts[nth_tree])


@step
def put_word(nodes: Array, stack: Array, home: int, word: int) -> None:
    """A home is a node, or, if negative, the frame of a parent whose children have no place yet."""
    if home < 0:
        stack[uint64(~home)] = word
    else:
        nodes[uint64(home)] = word


@trunk
def grow_tree(job: Job, work: Workspace, out: Output, nth_tree: int, key: int, size: int, stop: Array) -> int:
    """Returns the number of nodes. The r-th split from the left has its children at 2r + 1, as on a GPU."""
    data, rule, stack, half = job.data, job.rule, work.stack, len(work.codes)
    nodes = out.nodes[out.node_starts[nth_tree] :]
    begin = depth = home = top = n_leaves = int64(0)
    while stop[0] == 0:
        rows = work.rows[(depth & 1) * half + begin :][:size]
        mixed, chosen = is_mixed(data, rule, rows), (int64(0), int64(0), int64(-1))
        if mixed and may_split(rule, size, depth):
            if rule.blind:
                chosen = blind_split(data, rule, work, rows, node_key(key, begin, size))
            elif size >= work.lists.least_rows:
                chosen = listed_split(data, rule, work, rows, node_key(key, begin, size))
            else:
                chosen = scored_split(data, rule, work, rows, node_key(key, begin, size))
        if chosen[2] >= 0:
            depth += 1
            word, n_left = partition(rule, work, rows, work.rows[(depth & 1) * half + begin :], chosen)
            stack[top + 1], stack[top + 2], stack[top + 3], stack[top + 4] = word, home, size - n_left, depth
            size, home, top = n_left, ~top, top + FRAME
            continue
        put_word(nodes, stack, home, make_leaf(data, rule, out, nth_tree, rows, mixed))
        begin, n_leaves, top = begin + size, n_leaves + 1, top - FRAME
        if top < 0:
            break
        nodes[2 * n_leaves - 1] = stack[top]
        put_word(nodes, stack, stack[top + 2], with_child(stack[top + 1], 2 * n_leaves - 1))
        home, size, depth = 2 * n_leaves, stack[top + 3], stack[top + 4]
    return max(2 * n_leaves - 1, 0)


@bare_kernel
def grow_trees(
    job: Job, samples: Array, work: Workspace, out: Output, first_tree: int, keys: Array, stop: Array
) -> None:
    out.node_starts[0] = out.value_starts[0] = out.kept_starts[0] = 0
    for nth in range(len(keys)):
        size = draw_rows(job.data, job.bag, samples, keys[nth], first_tree + nth, work.rows)
        out.value_starts[nth + 1] = out.value_starts[nth]
        out.node_starts[nth + 1] = out.node_starts[nth] + grow_tree(job, work, out, nth, keys[nth], size, stop)


@bare_kernel
def fill_leaves(data: Data, rule: Rule, out: Output, values: Array) -> None:
    for leaf in range(len(values) // rule.n_outputs):
        rows, weight = out.kept_rows[out.kept_starts[leaf] : out.kept_starts[leaf + 1]], int64(0)
        for row in rows:
            weight += row_weight(data, row)
        for output in range(rule.n_outputs):
            total = int64(0)
            for row in rows:
                total += leaf_addend(data, rule, row, output)
            values[leaf * rule.n_outputs + output] = leaf_value(rule, total, weight) if total else 0


@bare_kernel
def fill_keys(bag: Bag, seed: int, first_tree: int, keys: Array) -> None:
    for nth in range(len(keys)):
        keys[nth] = tree_key(bag, seed, first_tree + nth)


def tree_keys(bag: Bag, seed: int, first_tree: int, n_trees: int) -> Array:
    keys = np.empty(n_trees, np.int64)
    fill_keys(bag, seed, first_tree, keys)
    return keys


def workspace_bytes(job: Job, n_trees: int, n_threads: int) -> int:
    listed = listed_share(job, n_trees) * len(job.data.codes)
    each = job.n_rows * (THREAD_BYTES_PER_ROW + 16 * (listed > 0)) + most_channels(job.rule) * CHANNEL_BYTES
    each += n_addends(job.rule) * min(job.n_rows, SORTED) * ADDEND_BYTES
    return int(min(n_trees, n_threads) * each + 8 * job.bag.n_samples + 4 * listed)


def _sample_order(job: Job) -> Array:
    """By class, if cuts are scored. A split keeps a class's rows together, and their order changes no tree."""
    if job.rule.blind or job.rule.criterion == SQUARED_ERROR:
        return np.arange(job.bag.n_samples)
    return np.argsort(job.bag.labels.astype(np.uint16), kind="stable")


def _grow_span(job: Job, samples: Array, lists: Lists, first_tree: int, n_trees: int, stop: Array) -> Part:
    most = n_trees * job.n_rows  # pages that are never written take no memory
    out = Output(*(np.empty(size, np.int64) for size in (2 * most, n_trees + 1, most, most + 1, n_trees + 1)))
    keys = tree_keys(job.bag, job.seed, first_tree, n_trees)
    grow_trees(job, samples, make_workspace(job, lists), out, first_tree, keys, stop)
    values = np.empty(out.value_starts[-1] * job.rule.n_outputs, job.value_type)
    fill_leaves(job.data, job.rule, out, values)
    return Part(out.nodes[: out.node_starts[-1]].copy(), out.node_starts, values, out.value_starts)


def grow(job: Job, first_tree: int, n_trees: int, n_threads: int, advance: Callable[[int], None]) -> Part:
    work_each, stop = job.n_rows * WORK_PER_ROW * (1 + job.rule.n_tries // 4), stop_flag()
    samples, lists = _sample_order(job), make_lists(job, n_trees)

    def task(first: int, last: int) -> Part:
        part = _grow_span(job, samples, lists, first_tree + first, last - first, stop)
        advance(last - first)
        return part

    # A long tree is grown off the main thread, which must stay free to notice Ctrl-C.
    parts = run_spans(task, spans(n_trees, work_each, n_threads), n_threads, stop if job.n_rows > 10_000 else None)
    return join_parts(parts)

"""What follows from finished trees alone. Only the host needs it."""

from typing import NamedTuple

import numpy as np

from mlwgpu.kernels.cpu.compile import bare_kernel, step
from mlwgpu.kernels.layout import ENTROPY, ONE, TAP_BITS, Array, Part, leaf_index, leaf_weight, word_child, word_tap


class Summary(NamedTuple):
    """By node, in the units of the leaves."""

    weights: Array
    means: Array  # nodes by outputs
    gains: Array  # the weighted impurity that a node's split removes


@bare_kernel
def order_nodes(nodes: Array, reach: int, n_indices: int, order: Array) -> bool:
    """Lists one tree's nodes, depth first. False if a tap, leaf index or child is out of range, or in a cycle."""
    waiting = len(nodes) - 1  # the end of `order` is the stack
    order[waiting] = 0
    for i in range(len(nodes)):
        if waiting == len(nodes):
            return False
        order[i], waiting = order[waiting], waiting + 1
        word = nodes[order[i]]
        if word < 0:
            if leaf_index(word) >= n_indices:
                return False
        elif word_tap(word) >= reach or word_child(word) + 2 > len(nodes) or waiting - 2 <= i:
            return False
        else:
            waiting -= 2
            order[waiting], order[waiting + 1] = word_child(word), word_child(word) + 1
    return True


def depth_first(nodes: Array) -> Array:
    """Of a tree that is known to be sound."""
    order = np.empty(len(nodes), np.int64)
    order_nodes(nodes, 1 << TAP_BITS, 1 << 32, order)
    return order


@bare_kernel
def trees_are_sound(part: Part, reach: int, n_pure: int, order: Array) -> bool:
    """`order` has room for the largest tree."""
    for tree in range(len(part.node_starts) - 1):
        n_indices = n_pure + part.value_starts[tree + 1] - part.value_starts[tree]
        if not order_nodes(part.nodes[part.node_starts[tree] : part.node_starts[tree + 1]], reach, n_indices, order):
            return False
    return True


@step
def entropy(mean: Array) -> float:
    bits = 0.0
    for value in mean:
        bits -= value / ONE * np.log2(value / ONE) if value > 0 else 0.0
    return bits


@step
def fill_leaf(index: int, values: Array, n_pure: int, mean: Array) -> None:
    for output in range(len(mean)):
        mean[output] = ONE * (output == index) if index < n_pure else values[index - n_pure, output]


@step
def fill_parent(left: Array, right: Array, left_weight: float, right_weight: float, mean: Array) -> float:
    """Returns the weighted squared error that parting them removes, which for class shares is Gini's gain."""
    weight, apart = left_weight + right_weight, 0.0
    for output in range(len(mean)):
        mean[output] = (left_weight * left[output] + right_weight * right[output]) / weight
    for output in range(len(mean)):
        apart += (left[output] - right[output]) ** 2
    return apart * left_weight * right_weight / weight


@bare_kernel
def share_rows(nodes: Array, order: Array, rows: Array) -> None:
    """Two for each depth: going back through `order`, a node's mean is read before another takes its row."""
    for node in order:
        if nodes[node] >= 0:
            left, first = word_child(nodes[node]), rows[node] // 2 * 2 + 2
            rows[left], rows[left + 1] = first, first + 1


@bare_kernel
def fill_summary(
    nodes: Array, values: Array, n_pure: int, criterion: int, order: Array, rows: Array, summary: Summary
) -> None:
    weights, means, gains = summary
    for node in order[::-1]:
        word, mean = nodes[node], means[rows[node]]
        if word < 0:
            weights[node] = leaf_weight(word)
            fill_leaf(leaf_index(word), values, n_pure, mean)
            continue
        left, right = means[rows[word_child(word)]], means[rows[word_child(word) + 1]]
        left_weight, right_weight = weights[word_child(word)], weights[word_child(word) + 1]
        weights[node] = left_weight + right_weight
        gains[node] = fill_parent(left, right, left_weight, right_weight, mean)
        if criterion == ENTROPY:
            gains[node] = max(
                weights[node] * entropy(mean) - left_weight * entropy(left) - right_weight * entropy(right), 0.0
            )


def summarise(nodes: Array, values: Array, n_pure: int, criterion: int, keep_means: bool) -> Summary:
    """Built up from the leaves; `values` is leaves by outputs. Means that are not kept share a few rows."""
    order, rows = depth_first(nodes), np.arange(len(nodes))
    if not keep_means:
        rows[:] = 0
        share_rows(nodes, order, rows)
    summary = Summary(np.zeros(len(nodes)), np.zeros((rows.max() + 1, values.shape[1])), np.zeros(len(nodes)))
    fill_summary(nodes, values, n_pure, criterion, order, rows, summary)
    return summary

"""What follows from finished trees alone. Only the host needs it."""

import numpy as np

from mlwgpu.kernels.cpu.compile import bare_kernel
from mlwgpu.kernels.layout import ONE, Array, Part, leaf_index, leaf_weight, word_child, word_tap


@bare_kernel
def order_nodes(nodes: Array, reach: int, n_indices: int, order: Array) -> bool:
    """Lists one tree's nodes, parents first. False if a tap, leaf index or child is out of range, or in a cycle."""
    order[0], n_listed = 0, 1
    for i in range(len(nodes)):
        if i == n_listed:
            return False
        word = nodes[order[i]]
        if word < 0:
            if leaf_index(word) >= n_indices:
                return False
        elif word_tap(word) >= reach or word_child(word) + 2 > len(nodes) or n_listed + 2 > len(nodes):
            return False
        else:
            order[n_listed], order[n_listed + 1] = word_child(word), word_child(word) + 1
            n_listed += 2
    return True


@bare_kernel
def trees_are_sound(part: Part, reach: int, n_pure: int, order: Array) -> bool:
    """`order` has room for the largest tree."""
    for tree in range(len(part.node_starts) - 1):
        n_indices = n_pure + part.value_starts[tree + 1] - part.value_starts[tree]
        if not order_nodes(part.nodes[part.node_starts[tree] : part.node_starts[tree + 1]], reach, n_indices, order):
            return False
    return True


@bare_kernel
def fill_means(
    nodes: Array, values: Array, reach: int, n_pure: int, order: Array, weights: Array, means: Array
) -> None:
    order_nodes(nodes, reach, n_pure + len(values), order)
    for node in order[::-1]:
        word = nodes[node]
        if word >= 0:
            left, right = word_child(word), word_child(word) + 1
            weights[node] = weights[left] + weights[right]
            for output in range(values.shape[1]):
                total = weights[left] * means[left, output] + weights[right] * means[right, output]
                means[node, output] = total / weights[node]
        elif leaf_index(word) < n_pure:
            weights[node], means[node, leaf_index(word)] = leaf_weight(word), ONE
        else:
            weights[node] = leaf_weight(word)
            for output in range(values.shape[1]):
                means[node, output] = values[leaf_index(word) - n_pure, output]


def node_means(nodes: Array, values: Array, reach: int, n_pure: int) -> tuple[Array, Array]:
    """Each node's weight and mean output, built up from the leaves. `values` is leaves by outputs."""
    weights, means = np.zeros(len(nodes)), np.zeros((len(nodes), values.shape[1]))
    fill_means(nodes, values, reach, n_pure, np.empty(len(nodes), np.int64), weights, means)
    return weights, means

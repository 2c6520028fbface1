"""Walking windows down trees: a thread for each window and tree. Sums are integers, so their order is free."""

from mlwgpu.kernels.cuda.code.toolkit import cuda
from mlwgpu.kernels.cuda.code.warp import thread_number
from mlwgpu.kernels.layout import ONE, Array, Ballot, Jury, Part, int64, leaf_index, next_node, uint32, uint64, word_tap
from mlwgpu.kernels.rules import may_vote


def descend(ballot: Ballot, part: Part, tree: int, cell: int) -> tuple[int, int]:
    """The node at which the window that starts at `cell` ends, and its word."""
    root, node = part.node_starts[uint64(tree)], int64(0)
    word = part.nodes[uint64(root)]
    while word >= 0:
        node = next_node(word, ballot.codes[uint64(cell + word_tap(word))])
        word = part.nodes[uint64(root + node)]
    return node, word


def add_leaf(ballot: Ballot, part: Part, tree: int, index: int, votes: Array, first: int) -> None:
    if index < ballot.n_pure:
        cuda.atomic.add(votes, uint64(first + index), int64(ONE))
        return
    values_at = (part.value_starts[uint64(tree)] + index - ballot.n_pure) * ballot.n_outputs
    for output in range(ballot.n_outputs):
        value = int64(part.values[uint64(values_at + output)])
        if value != 0:
            cuda.atomic.add(votes, uint64(first + output), value)


def vote(ballot: Ballot, part: Part, jury: Jury, votes: Array) -> None:
    i, n_windows = thread_number(), len(ballot.window_starts)
    sample = int64(uint32(uint32(i) // uint32(n_windows)))
    if sample >= ballot.n_samples:
        return
    cell = sample * ballot.width + ballot.window_starts[i - sample * n_windows]
    first, period = int64(0), int64(1)
    if len(jury.keys) > 0 and jury.bag.n_folds > 0:  # skip straight to my fold's trees, so that no lane idles
        period = jury.bag.n_folds
        first = (int64(jury.bag.folds[jury.first_sample + sample]) - jury.first_tree) % period
    n_trees = len(part.node_starts) - 1
    for tree in range(first + int64(cuda.blockIdx.y) * period, n_trees, int64(cuda.gridDim.y) * period):
        if period > 1 or may_vote(jury, tree, sample):
            add_leaf(ballot, part, tree, leaf_index(descend(ballot, part, tree, cell)[1]), votes, i * ballot.n_outputs)


def apply(ballot: Ballot, part: Part, leaves: Array) -> None:
    sample, n_trees = thread_number(), len(part.node_starts) - 1
    if sample < ballot.n_samples:
        for tree in range(int64(cuda.blockIdx.y), n_trees, int64(cuda.gridDim.y)):
            leaves[sample * n_trees + tree] = descend(ballot, part, tree, sample * ballot.width)[0]

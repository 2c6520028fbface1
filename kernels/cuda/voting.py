"""Voting on the GPU."""

from mlwgpu.kernels.cuda.launch import Kernel, blocks_for
from mlwgpu.kernels.layout import Array, Ballot, Jury, Part

THREADS = 128
TREES_PER_THREAD = 4


def _grid(ballot: Ballot, n_trees: int) -> tuple[int, int]:
    """Blocks start in order, so the whole card walks the same few trees, which then stay in cache."""
    n_windows = ballot.n_samples * len(ballot.window_starts)
    return blocks_for(n_windows, THREADS), min(blocks_for(n_trees, TREES_PER_THREAD), 65535)


def vote(ballot: Ballot, part: Part, jury: Jury, votes: Array, n_threads: int) -> None:
    n_voters = (len(part.node_starts) - 1) // (max(jury.bag.n_folds, 1) if len(jury.keys) else 1)
    Kernel("walk.vote", max_registers=32)(_grid(ballot, n_voters), THREADS, ballot, part, jury, votes)


def apply(ballot: Ballot, part: Part, jury: Jury, leaves: Array, n_threads: int) -> None:
    Kernel("walk.apply")(_grid(ballot, len(part.node_starts) - 1), THREADS, ballot, part, leaves)

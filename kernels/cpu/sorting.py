"""Putting a small node's rows in `work.order`, by their code at one tap.

Each sort returns False, and stops early, if all the codes are equal. In sparse or one-hot data most are.
"""

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.vectors import LANES, count_true, load
from mlwgpu.kernels.cpu.workspace import RANKED, Workspace, fill
from mlwgpu.kernels.layout import BINS, Data, code_at, int64, uint64


@step
def count_below(work: Workspace, first: int, key: int) -> int:
    """Of half the keys."""
    return count_true(load(work.keys, first) < key) + count_true(load(work.keys, first + LANES) < key)


@step
def sort_by_rank(data: Data, work: Workspace, size: int, offset: int, flip: int) -> bool:
    """Keys past `size` must be higher than any row's."""
    first, changed = code_at(data, work.cells[0] + offset, flip), int64(0)
    for i in range(size):
        code = code_at(data, work.cells[i] + offset, flip)
        work.keys[i], changed = code * RANKED + i, changed | code ^ first
    if changed == 0:
        return False
    for i in range(size):
        rank = count_below(work, 0, work.keys[i])
        if size > RANKED // 2:
            rank += count_below(work, RANKED // 2, work.keys[i])
        work.order[uint64(rank)] = (work.keys[i] & (BINS - 1) * RANKED) * (0x10000 // RANKED) | i
    return True


@step
def sort_by_counts(data: Data, work: Workspace, size: int, offset: int, flip: int, top: int) -> bool:
    fill(work.count_words, 0, BINS // 4, 0)
    for i in range(size):
        code = code_at(data, work.cells[i] + offset, flip)
        work.codes[i] = code
        work.counts[uint64(code)] += 1
    if work.counts[work.codes[0]] == size:
        return False
    before = uint64(0)
    for i in range(top // 4 + 1):  # one product sums four counts
        counts = work.count_words[i]
        running = (counts + before) * uint64(0x0001_0001_0001_0001)
        work.count_words[i], before = running - counts, running >> uint64(48)
    for i in range(size):
        code = work.codes[i]
        place = work.counts[code]
        work.order[place], work.counts[code] = int64(code) << 16 | i, place + 1
    return True


@step
def sort_rows(data: Data, work: Workspace, size: int, tap: int, flip: int) -> bool:
    if size <= RANKED:
        return sort_by_rank(data, work, size, uint64(tap * data.tap_step), flip)
    return sort_by_counts(data, work, size, uint64(tap * data.tap_step), flip, int64(data.top_codes[tap]))

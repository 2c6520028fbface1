"""Putting a small node's rows in `work.order`, by their code at one tap."""

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.vectors import count_below
from mlwgpu.kernels.cpu.workspace import RANKED, Workspace, fill
from mlwgpu.kernels.layout import BINS, Data, code_at, int64, uint64

HALF = RANKED // 2  # keys in one vector


@step
def sort_by_rank(data: Data, work: Workspace, size: int, offset: int, flip: int) -> None:
    """Keys past `size` must be higher than any row's."""
    for i in range(size):
        work.keys[i] = code_at(data, work.cells[i] + offset, flip) * RANKED + i
    for i in range(size):
        rank = count_below(work.keys, 0, work.keys[i])
        if size > HALF:
            rank += count_below(work.keys, HALF, work.keys[i])
        work.order[uint64(rank)] = (work.keys[i] & (BINS - 1) * RANKED) * (0x10000 // RANKED) | i


@step
def sort_by_counts(data: Data, work: Workspace, size: int, offset: int, flip: int, top: int) -> None:
    fill(work.count_words, 0, BINS // 4, 0)
    for i in range(size):
        code = code_at(data, work.cells[i] + offset, flip)
        work.codes[i] = code
        work.counts[uint64(code)] += 1
    before = uint64(0)
    for i in range(top // 4 + 1):  # one product sums four counts
        counts = work.count_words[i]
        running = (counts + before) * uint64(0x0001_0001_0001_0001)
        work.count_words[i], before = running - counts, running >> uint64(48)
    for i in range(size):
        code = work.codes[i]
        place = work.counts[code]
        work.order[place], work.counts[code] = int64(code) << 16 | i, place + 1


@step
def sort_rows(data: Data, work: Workspace, size: int, tap: int, flip: int) -> None:
    if size <= RANKED:
        sort_by_rank(data, work, size, uint64(tap * data.tap_step), flip)
    else:
        sort_by_counts(data, work, size, uint64(tap * data.tap_step), flip, int64(data.top_codes[tap]))

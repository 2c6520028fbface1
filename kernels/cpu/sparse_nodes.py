"""A node of a sparse table. For each feature, only the rows on its list are sorted; the others are all on the left."""

from mlwgpu.kernels.cpu.compile import step, trunk
from mlwgpu.kernels.cpu.search import gather_codes, search_large, search_small
from mlwgpu.kernels.cpu.workspace import SORTED, Workspace, add_rows, fill, name_channels, number_channels, unpack
from mlwgpu.kernels.layout import Array, Data, Rule, code_at, int64, row_cell, row_position, uint64
from mlwgpu.kernels.rules import NO_SCORE, tap_at

SORT_COST = 4  # of a row, in entries of a list


@step
def mark_rows(data: Data, rule: Rule, work: Workspace, rows: Array, n_channels: int) -> None:
    """Also leaves the node's channels in `work.sums`."""
    name_channels(data, rule, work, rows, n_channels)
    fill(work.sums, n_channels, n_channels, 0)
    for first in range(0, len(rows), SORTED):
        block = rows[first : first + SORTED]
        unpack(data, rule, work, block)
        add_rows(rule, work, len(block), n_channels)
    for row in rows:
        work.marks[uint64(row_position(data, row))] = row


@step
def pick_rows(data: Data, work: Workspace, rows: Array, tap: int) -> int:
    """The node's rows on a tap's list, and one more to stand for the rest. Picks none if that would save nothing."""
    listed, count = work.lists.samples[work.lists.starts[tap] : work.lists.starts[tap + 1]], uint64(0)
    if len(listed) > min(SORT_COST * len(rows), len(work.marks) // 2):
        return int64(0)
    for sample in listed:
        work.picked[count] = row = work.marks[sample]
        count += uint64(row != 0)
    if int64(count) + 1 >= min(len(rows), SORTED):
        return int64(0)
    for row in rows:
        work.picked[count] = row
        if count == 0 or code_at(data, row_cell(data, row) + tap * data.tap_step, int64(0)) == 0:
            break
    return int64(count) + 1


@trunk
def listed_split(data: Data, rule: Rule, work: Workspace, rows: Array, key: int) -> tuple[int, int, int]:
    """As `scored_split`. No value is missing, so a trial is an attempt."""
    n_channels, best, best_tap, best_cut = number_channels(data, rule, work, rows), NO_SCORE, int64(0), int64(-1)
    mark_rows(data, rule, work, rows, n_channels)
    for attempt in range(rule.n_features):
        tap, trials = tap_at(rule, key, attempt), (attempt, attempt + 1)
        n_picked, score, cut = pick_rows(data, work, rows, tap), NO_SCORE, int64(0)
        picked = work.picked[:n_picked] if n_picked else rows
        if len(picked) > SORTED:
            score, _, cut = search_large(data, rule, work, rows, key, trials, n_channels)
        elif len(picked) > 1:
            score, _, cut = search_small(data, rule, work, picked, key, trials, (n_channels, len(rows) - len(picked)))
        if score > best:
            best, best_tap, best_cut = score, tap, cut
        if attempt + 1 >= rule.n_tries and best > NO_SCORE:
            break
    for row in rows:
        work.marks[uint64(row_position(data, row))] = 0
    gather_codes(data, work, rows, best_tap, int64(0))
    return best_tap, int64(0), best_cut

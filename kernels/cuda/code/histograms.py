"""A team's search for a node's split, through histograms.

The loops that every trial enters use `while`: a `range` whose step is not a constant begins with a division.
"""

from mlwgpu.kernels.cuda.code.team import Node, Team, code_range, row_at, team_max
from mlwgpu.kernels.cuda.code.toolkit import cuda
from mlwgpu.kernels.cuda.code.warp import ballot, count, lanes_before, my_lane, running_sum
from mlwgpu.kernels.cuda.nursery import MOST_TRIALS, UNROLL
from mlwgpu.kernels.layout import (
    BINS,
    SQUARED_ERROR,
    Job,
    code_at,
    float64,
    int32,
    int64,
    row_cell,
    row_label,
    uint32,
    uint64,
)
from mlwgpu.kernels.rules import (
    FEW_CLASSES,
    NO_SCORE,
    addend,
    cut_score,
    first_output,
    most_channels,
    n_addends,
    random_cut,
    tap_at,
    trial_flip,
    trial_tap,
)

LANE_BINS = BINS // 32
FEW_ROWS = 224  # up to here, a node's own codes are fewer to score than the bins

Best = tuple[float, int]  # a score, and trial * BINS + cut: the lowest wins a tie


def bank_of(code: int) -> int:
    """A lane's eight bins share a bank of shared memory."""
    return (code & (LANE_BINS - 1)) << 5 | code >> 3


def number_channels(job: Job, team: Team, node: Node) -> int:
    """Gives each class in the node a channel, and returns how many channels there are."""
    rule = job.rule
    if rule.criterion == SQUARED_ERROR or rule.n_outputs <= FEW_CLASSES:
        return most_channels(rule)
    for label in range(team.me, rule.n_outputs, team.size):
        team.class_channels[label] = 0
    cuda.syncthreads()
    for i in range(team.me, node.size, team.size):
        label = row_label(job.data, row_at(node, i))
        cuda.atomic.max(team.class_channels, label, 1)
    cuda.syncthreads()
    n_channels = first_output(rule)
    for first in range(0, rule.n_outputs if team.me < 32 else 0, 32):
        label = first + team.me
        present = ballot(label < rule.n_outputs and team.class_channels[label] > 0)
        if label < rule.n_outputs:
            team.class_channels[label] = n_channels + count(present & lanes_before(my_lane()))
        n_channels += count(present)
    cuda.syncthreads()
    return int64(team_max(team, int32(n_channels), team.cells))


def clear_histograms(job: Job, team: Team, node: Node, first_trial: int, n_trials: int, n_channels: int) -> None:
    if team.me < n_trials:
        team.offsets[team.me] = trial_tap(job.rule, node.key, first_trial + team.me) * job.data.tap_step
    histogram = team.me >> 5
    while histogram < n_trials * n_channels:
        for j in range(LANE_BINS):
            team.sums[uint32(histogram * BINS + my_lane()) + uint32(32 * j)] = 0
        histogram += team.size >> 5


def fill_histograms(job: Job, team: Team, node: Node, first_trial: int, n_trials: int, n_channels: int) -> None:
    data, rule, i = job.data, job.rule, team.me
    cells, codes = cuda.local.array(UNROLL, int64), cuda.local.array(UNROLL, int32)
    bins, amounts = cuda.local.array(UNROLL, int32), cuda.local.array(UNROLL, team.sums.dtype)
    while i < node.size:
        for nth in range(n_addends(rule)):
            for ahead in range(UNROLL):
                row = row_at(node, i + ahead * team.size)
                channel, amount = addend(data, rule, row, nth, team.class_channels)
                cells[ahead], bins[ahead] = row_cell(data, row), channel * BINS
                amounts[ahead] = amount if i + ahead * team.size < node.size else 0
            for trial in range(n_trials):
                offset, flip = team.offsets[uint32(trial)], trial_flip(rule, node.key, first_trial + trial)
                for ahead in range(UNROLL):
                    codes[ahead] = code_at(data, cells[ahead] + offset, flip)
                for ahead in range(UNROLL):
                    if amounts[ahead] != 0:
                        at = uint32(trial * n_channels * BINS + bins[ahead] + bank_of(int64(codes[ahead])))
                        cuda.atomic.add(team.sums, at, amounts[ahead])
        i += team.size * UNROLL


def accumulate(team: Team, n_histograms: int) -> None:
    """A warp turns a histogram into running sums."""
    mine, histogram = cuda.local.array(LANE_BINS, team.sums.dtype), team.me >> 5
    while histogram < n_histograms:
        first = uint32(histogram * BINS + my_lane())
        mine[0] = team.sums[first]
        for j in range(1, LANE_BINS):
            mine[j] = mine[j - 1] + team.sums[first + uint32(32 * j)]
        before = running_sum(mine[LANE_BINS - 1], 0, team.sums.dtype.type) - mine[LANE_BINS - 1]
        for j in range(LANE_BINS):
            team.sums[first + uint32(32 * j)] = before + mine[j]
        histogram += team.size >> 5


def better(job: Job, team: Team, best: Best, histogram: int, n_channels: int, trial: int, cut: int) -> Best:
    first = histogram * n_channels * BINS
    score = cut_score(job.data, job.rule, team.sums, (first + bank_of(cut), first + BINS - 1, int64(BINS)), n_channels)
    order = trial * BINS + cut
    return (score, order) if score > best[0] or (score == best[0] and order < best[1]) else best


def score_cuts(job: Job, team: Team, node: Node, best: Best, histogram: int, n_channels: int, trial: int) -> Best:
    data, flip = job.data, trial_flip(job.rule, node.key, trial)
    if job.rule.random_cuts:
        low, high = code_range(data, team, node, trial_tap(job.rule, node.key, trial), flip)
        cut = random_cut(node.key, trial, low, high)
        return better(job, team, best, histogram, n_channels, trial, cut)
    few, offset, i = node.size <= FEW_ROWS, team.offsets[uint64(histogram)], team.me
    while i < (node.size if few else BINS):
        cut = code_at(data, row_cell(data, row_at(node, i)) + offset, flip) if few else (i & 31) << 3 | i >> 5
        best = better(job, team, best, histogram, n_channels, trial, cut)
        i += team.size
    return best


def try_features(job: Job, team: Team, node: Node, first: int, stop: int, n_channels: int) -> tuple[int, int]:
    """The best (trial, cut) of the trials from `first` up to `stop`; the cut is -1 if none splits the node."""
    best = (float64(NO_SCORE), int64(0))
    group = min(int64(MOST_TRIALS), int64(uint32(len(team.sums) >> 8) // uint32(n_channels)))
    for first_trial in range(first, stop, group):
        n_trials = min(group, stop - first_trial)
        clear_histograms(job, team, node, first_trial, n_trials, n_channels)
        cuda.syncthreads()
        fill_histograms(job, team, node, first_trial, n_trials, n_channels)
        cuda.syncthreads()
        accumulate(team, n_trials * n_channels)
        cuda.syncthreads()
        for histogram in range(n_trials):
            best = score_cuts(job, team, node, best, histogram, n_channels, first_trial + histogram)
        cuda.syncthreads()
    top = team_max(team, best[0], team.scores)
    order = -int64(team_max(team, float64(-best[1]) if best[0] == top else float64(NO_SCORE), team.scores))
    return order >> 8, order & 255 if top > NO_SCORE else int64(-1)


def next_varying(job: Job, team: Team, node: Node, first_attempt: int) -> tuple[int, int, int]:
    """The next attempt whose feature is not constant in the node, and its range; `n_features` if there is none."""
    for attempt in range(first_attempt, job.rule.n_features):
        flip = trial_flip(job.rule, node.key, attempt << job.rule.two_ways)
        low, high = code_range(job.data, team, node, tap_at(job.rule, node.key, attempt), flip)
        if low < high:
            return attempt, low, high
    return job.rule.n_features, int64(0), int64(0)


def choose_split(job: Job, team: Team, node: Node) -> tuple[int, int]:
    """The (trial, cut) that is best of the first tries, or else the first possible; the cut is -1 if none is."""
    rule = job.rule
    if rule.blind:
        attempt, low, high = next_varying(job, team, node, int64(0))
        return attempt, random_cut(node.key, attempt, low, high) if low < high else int64(-1)
    n_channels = number_channels(job, team, node)
    attempt, stop = int64(0), rule.n_tries
    while attempt < rule.n_features:
        trial, cut = try_features(job, team, node, attempt << rule.two_ways, stop << rule.two_ways, n_channels)
        if cut >= 0:
            return trial, cut
        attempt = next_varying(job, team, node, stop)[0]
        stop = attempt + 1
    return int64(0), int64(-1)

"""Gini cuts in a small node of little weight, whose sums can share one word.

Vector code estimates every cut's score. An estimate is off by under 2, so only the cuts that come that close to the
best are scored exactly.
"""

from mlwgpu.kernels.cpu.compile import step
from mlwgpu.kernels.cpu.workspace import BLOCK, Workspace, fill, may_cut_after
from mlwgpu.kernels.layout import BINS, GINI, Data, Rule, code_at, float32, int32, int64, uint32, uint64
from mlwgpu.kernels.rules import NO_SCORE, class_score, heavy_enough, n_addends

LIGHT_BITS = 12  # of a light node's weight
TERMS_SHIFT, CROSS_SHIFT = LIGHT_BITS, 3 * LIGHT_BITS
PACKED_CLASSES = 4
ESTIMATE_ONE = 256

Totals = tuple[int, int, int]  # the node's weight, its Σ total² over the classes, and the bits of a class in a bin
Sides = tuple[int, int, int, int]  # as `class_score` takes them


@step
def class_bits(rule: Rule, n_channels: int) -> int:
    """How many each class can have in a packed bin; 0 if bins cannot be packed."""
    can_pack = rule.criterion == GINI and rule.counts_rows == 0 and n_channels <= PACKED_CLASSES
    return min(32 // n_channels, LIGHT_BITS) if can_pack else 0


@step
def prepare_light(rule: Rule, work: Workspace, size: int, n_channels: int, bits: int) -> None:
    """What each row adds: to its packed bin, or else to the left weight, Σ left² and Σ left · total of a sweep."""
    classes_at = uint64((n_addends(rule) - 1) * BLOCK)
    for i in range(size):
        channel, amount = int64(work.channels[classes_at + uint64(i)]), work.amounts[classes_at + uint64(i)]
        if bits:
            work.steps[i] = amount << channel * bits
        else:
            cross = amount * work.sums[uint64(n_channels + channel)]
            work.steps[2 * i], work.steps[2 * i + 1] = amount | amount**2 << TERMS_SHIFT | cross << CROSS_SHIFT, channel


@step
def sides_of_sweep(packed: int, totals: Totals) -> Sides:
    left, left_terms = int32(packed & (1 << LIGHT_BITS) - 1), int32(packed >> TERMS_SHIFT & (1 << 2 * LIGHT_BITS) - 1)
    return left_terms, left, int32(totals[1] + left_terms - 2 * int32(packed >> CROSS_SHIFT)), int32(totals[0] - left)


@step
def sides_of_bin(packed: int, whole: int, bits: int) -> Sides:
    lefts, rights, mask = uint32(packed), uint32(whole - packed), uint32((1 << bits) - 1)
    left = right = left_terms = right_terms = int32(0)
    for _ in range(PACKED_CLASSES):
        on_left, on_right = int32(lefts & mask), int32(rights & mask)
        left, left_terms = int32(left + on_left), int32(left_terms + on_left * on_left)
        right, right_terms = int32(right + on_right), int32(right_terms + on_right * on_right)
        lefts, rights = uint32(lefts >> uint32(bits & 15)), uint32(rights >> uint32(bits & 15))
    return left_terms, left, right_terms, right


@step
def estimate(sides: Sides) -> int:
    left_terms, left, right_terms, right = sides
    score = float32(left_terms) / float32(max(left, int32(1))) + float32(right_terms) / float32(max(right, int32(1)))
    return int32(score * float32(ESTIMATE_ONE))


@step
def estimate_sorted(work: Workspace, size: int, totals: Totals) -> int:
    """Of the cut after each sorted row. Returns the highest, over its place."""
    packed, highest = int64(0), int32(0)
    for i in range(size - 1):
        at = uint64(2 * (work.order[i] & 0xFFFF))
        adds, channel = work.steps[at], uint64(work.steps[at + uint64(1)])
        amount, before = adds & (1 << LIGHT_BITS) - 1, work.sums[channel]
        work.sums[channel] = before + (amount << TERMS_SHIFT + 1)
        packed += adds + amount * before
        work.packed[i] = packed
    for i in range(size - 1):
        rough = estimate(sides_of_sweep(work.packed[i], totals)) if (work.order[i] ^ work.order[i + 1]) >> 16 else 0
        work.rough[i], highest = rough, max(highest, int32(rough * BLOCK + i))
    return highest


@step
def estimate_bins(data: Data, work: Workspace, size: int, tap: int, flip: int, bits: int) -> int:
    """Of the cut after each bin, with no sort. Returns the highest, over its code."""
    offset, n_bins = uint64(tap * data.tap_step), (int64(data.top_codes[tap]) | 15) + 1
    fill(work.bins, 0, n_bins, 0)
    for i in range(size):
        work.bins[uint64(code_at(data, work.cells[i] + offset, flip))] += work.steps[i]
    whole, highest = uint32(0), int32(0)
    for code in range(n_bins):
        whole = uint32(whole + work.bins[code])
        work.bins[code] = whole
    work.bins[BINS] = whole
    for code in range(n_bins):
        rough = estimate(sides_of_bin(work.bins[code], whole, bits))
        work.rough[code], highest = rough, max(highest, int32(rough * BLOCK + code))
    return highest


@step
def exact_score(data: Data, rule: Rule, work: Workspace, size: int, totals: Totals, i: int) -> float:
    if totals[2]:
        left_terms, left, right_terms, right = sides_of_bin(work.bins[uint64(i)], work.bins[BINS], totals[2])
    else:
        left_terms, left, right_terms, right = sides_of_sweep(work.packed[uint64(i)], totals)
    if (totals[2] > 0 or may_cut_after(rule, work, size, i)) and heavy_enough(rule, left, right):
        return class_score(data, rule, left_terms, left, right_terms, right)
    return NO_SCORE


@step
def best_estimated(
    data: Data, rule: Rule, work: Workspace, size: int, totals: Totals, estimated: tuple[int, int], best: float
) -> tuple[float, int]:
    """The score and place that beat `best`, if any do. `estimated` is the highest estimate, and how many there are."""
    (highest, count), place = estimated, int64(0)
    if highest // BLOCK + 2 > best * ESTIMATE_ONE:
        reached = max(best, exact_score(data, rule, work, size, totals, highest & BLOCK - 1), 0.0)
        least = int32(reached * ESTIMATE_ONE) - 2
        for i in range(count):
            if work.rough[i] >= least:
                score = exact_score(data, rule, work, size, totals, i)
                if score > best:
                    best, place = score, i
    return best, place

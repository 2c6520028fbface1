"""What a tree is. Both compilers compile these functions.

Every choice is a pure function of (forest seed, tree number, node range) and of integer sums, so the order in which
rows, nodes or trees are visited cannot change a tree. In a score, no product feeds a sum: no compiler can fuse the
two and round differently.
"""

from mlwgpu.kernels.layout import (
    GINI,
    MAX_DRAWS,
    MISSING,
    ONE,
    SQUARED_ERROR,
    Array,
    Bag,
    Data,
    Jury,
    Rule,
    float64,
    int64,
    pack_row,
    row_label,
    row_position,
    row_weight,
    split_word,
    uint64,
)

NO_SCORE = -1e300
LOG_TABLE = 8192  # entries of Data.logs, less one
LOG_ONE = 1 << 26
FEW_CLASSES = 4  # with more, a node numbers the classes that it holds, and sums only those


def mix(key: int, value: int) -> int:
    """A counter-based random number of 62 bits."""
    z = uint64(int64(key)) + uint64(int64(value) + 1) * uint64(0x2545F4914F6CDD1D)
    z = (z ^ (z >> uint64(30))) * uint64(0x3F58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x14D049BB133111EB)
    return int64((z ^ (z >> uint64(31))) >> uint64(2))


def below(random: int, limit: int) -> int:
    """A number under `limit`, from the low 31 bits of a random one."""
    return ((random & 0x7FFFFFFF) * limit) >> 31


def times_drawn(bag: Bag, key: int, tree: int, sample: int) -> int:
    """All samples of a group, and all windows of a sample, share this count."""
    if bag.n_folds > 0 and int64(bag.folds[sample]) == tree % bag.n_folds:
        return int64(0)
    group = int64(bag.groups[sample]) if len(bag.groups) > 0 else int64(sample)
    random, count = mix(key, group) >> 31, int64(0)
    for i in range(MAX_DRAWS):
        count += int64(random >= bag.draw_limits[i])
    return count


def bag_weight(bag: Bag, key: int, tree: int, sample: int) -> int:
    weight = int64(bag.weights[sample]) if len(bag.weights) > 0 else int64(1)
    return weight * times_drawn(bag, key, tree, sample)


def tree_key(bag: Bag, seed: int, tree: int) -> int:
    """The source of all of a tree's choices: the first key that does not leave its bag empty."""
    key, sample = mix(seed, tree), int64(0)
    while bag_weight(bag, key, tree, sample) == 0:
        sample += 1
        if sample == bag.n_samples:
            key, sample = mix(key, -1), int64(0)
    return key


def drawn_row(data: Data, bag: Bag, key: int, sample: int, nth: int, weight: int) -> int:
    """If a tree takes only some of a sample's windows, they are evenly spaced from a random start."""
    window, n_windows = int64(nth), int64(len(bag.window_starts))
    if bag.windows_drawn < n_windows:
        window = (nth * n_windows + below(mix(~key, sample), n_windows)) // bag.windows_drawn
    label = int64(bag.labels[sample]) if len(bag.labels) > 0 else int64(0)
    return pack_row(data, sample * bag.sample_step + bag.window_starts[window], label, weight)


def may_vote(jury: Jury, tree: int, sample: int) -> bool:
    """With folds, only the trees that left out a sample's whole fold hold it out."""
    if len(jury.keys) == 0:
        return True
    bag, number, sample = jury.bag, jury.first_tree + tree, jury.first_sample + sample
    if bag.n_folds > 0:
        return int64(bag.folds[sample]) == number % bag.n_folds
    return times_drawn(bag, jury.keys[tree], number, sample) == 0


def node_key(key: int, begin: int, size: int) -> int:
    return mix(key, (int64(size) << 32) | int64(begin))


def may_split(rule: Rule, size: int, depth: int) -> bool:
    return size >= rule.min_split and depth < rule.max_depth


def heavy_enough(rule: Rule, left: int, right: int) -> bool:
    return min(left, right) >= rule.min_weight


def rows_differ(data: Data, rule: Rule, row: int, other: int) -> bool:
    if rule.criterion != SQUARED_ERROR:
        return row_label(data, row) != row_label(data, other)
    mine, theirs = row_position(data, row) * rule.n_outputs, row_position(data, other) * rule.n_outputs
    differ = False
    for output in range(rule.n_outputs):
        differ |= data.targets[mine + output] != data.targets[theirs + output]
    return differ


def tap_at(rule: Rule, key: int, attempt: int) -> int:
    """Entry `attempt` of the node's shuffle of the features: a random affine map modulo a prime, with no table."""
    start, step = uint64(below(key, rule.prime)), uint64(1 + below(key >> 31, rule.prime - 1))
    feature = (start + uint64(attempt) * step) % uint64(rule.prime)
    while feature >= uint64(rule.n_features):
        feature = (start + feature * step) % uint64(rule.prime)
    return int64(feature) + (int64(feature // uint64(rule.run)) * rule.gap if rule.gap > 0 else int64(0))


def trial_tap(rule: Rule, key: int, trial: int) -> int:
    """A trial is one try of a feature, with one side chosen for missing values."""
    return tap_at(rule, key, trial >> rule.two_ways)


def trial_flip(rule: Rule, key: int, trial: int) -> int:
    return (key + trial) & rule.may_miss if rule.random_cuts else trial & rule.two_ways


def random_cut(key: int, trial: int, low: int, high: int) -> int:
    return low + below(mix(key, trial), high - low)


def first_output(rule: Rule) -> int:
    """A node's sums are channels: its rows if leaves have a least size, its weight in regression, then its outputs."""
    return rule.counts_rows + int64(rule.criterion == SQUARED_ERROR)


def most_channels(rule: Rule) -> int:
    return first_output(rule) + rule.n_outputs


def n_addends(rule: Rule) -> int:
    """How many channels one row adds to."""
    return first_output(rule) + (rule.n_outputs if rule.criterion == SQUARED_ERROR else 1)


def addend(data: Data, rule: Rule, row: int, nth: int, class_channels: Array) -> tuple[int, int]:
    """The `nth` channel that a row adds to, and what it adds."""
    if nth == 0 and rule.counts_rows > 0:
        return int64(0), int64(1)
    weight, output = row_weight(data, row), nth - first_output(rule)
    if rule.criterion != SQUARED_ERROR:
        return int64(class_channels[uint64(row_label(data, row))]), weight
    if output < 0:
        return int64(nth), weight
    return int64(nth), weight * data.targets[uint64(row_position(data, row) * rule.n_outputs + output)]


def class_term(data: Data, rule: Rule, weight: int) -> int:
    """What a class of this weight adds to its side's purity: w² for Gini, w·log2(w) for entropy."""
    if rule.criterion == GINI:
        return weight * weight
    shift = int64(0)
    while weight >> shift >= LOG_TABLE:
        shift += 1
    entry = weight >> shift
    between = ((data.logs[entry + 1] - data.logs[entry]) * (weight - (entry << shift))) >> shift
    return weight * (data.logs[entry] + between + shift * LOG_ONE)


def class_score(data: Data, rule: Rule, left_terms: int, left: int, right_terms: int, right: int) -> float:
    """Higher is purer. `left` and `right` are the sides' weights."""
    if rule.criterion == GINI:
        return float64(left_terms) / float64(left) + float64(right_terms) / float64(right)
    return float64(left_terms - class_term(data, rule, left) + right_terms - class_term(data, rule, right))


def integer_mean(total: int, weight: int) -> int:
    return int64(float64(total) / float64(weight))


def target_score(left_sum: int, total: int, mean: int, left: int, right: int) -> float:
    """In proportion to the squared error that a cut removes from one target, and the same if the sides swap."""
    centred = float64((left_sum - mean * left) - (total - left_sum - mean * right))
    return centred * centred / float64(left * right)


def cut_score(data: Data, rule: Rule, sums: Array, at: tuple[int, int, int], n_channels: int) -> float:
    """`at` is where the left side's channels start in `sums`, where the node's do, and the step between channels."""
    left_at, node_at, step = at
    if rule.counts_rows > 0:
        n_left = int64(sums[uint64(left_at)])
        if min(n_left, int64(sums[uint64(node_at)]) - n_left) < rule.min_leaf:
            return NO_SCORE
    first = first_output(rule)
    if rule.criterion == SQUARED_ERROR:
        left, weight = int64(sums[left_at + (first - 1) * step]), int64(sums[node_at + (first - 1) * step])
        if not heavy_enough(rule, left, weight - left):
            return NO_SCORE
        score = float64(0)
        for channel in range(first, n_channels):
            left_sum, total = int64(sums[left_at + channel * step]), int64(sums[node_at + channel * step])
            score += target_score(left_sum, total, integer_mean(total, weight), left, weight - left)
        return score
    left = right = left_terms = right_terms = int64(0)
    for channel in range(first, n_channels):
        on_left = int64(sums[uint64(left_at + channel * step)])
        on_right = int64(sums[uint64(node_at + channel * step)]) - on_left
        left, left_terms = left + on_left, left_terms + class_term(data, rule, on_left)
        right, right_terms = right + on_right, right_terms + class_term(data, rule, on_right)
    return (
        class_score(data, rule, left_terms, left, right_terms, right) if heavy_enough(rule, left, right) else NO_SCORE
    )


def settle_split(rule: Rule, chosen: tuple[int, int, int], above: int, missing: bool, sizes: tuple[int, int]) -> int:
    """The word of a chosen (tap, flip, cut), given the lowest code on its right and whether a value was missing."""
    tap, flip, cut = chosen
    n_left, n_right = sizes
    if rule.random_cuts == 0 and flip == 0 and above == MISSING:
        cut = int64(MISSING - 1)  # it parts present values from missing ones, whatever their size
    elif rule.random_cuts == 0 and not (flip == 1 and cut == 0):
        cut = (cut + above - 1 + (n_left & 1)) >> 1  # midway across the gap, rounding either way
    if not missing:  # a value that is first missing at prediction follows the majority
        cut += int64(n_left > n_right) - flip
        flip = int64(n_left > n_right)
    return split_word(int64(0), tap, flip, cut)


def n_pure_leaves(rule: Rule) -> int:
    return int64(0) if rule.criterion == SQUARED_ERROR else rule.n_outputs


def leaf_addend(data: Data, rule: Rule, row: int, output: int) -> int:
    if rule.criterion == SQUARED_ERROR:
        return row_weight(data, row) * data.targets[row_position(data, row) * rule.n_outputs + output]
    return row_weight(data, row) * int64(row_label(data, row) == output)


def leaf_value(rule: Rule, total: int, weight: int) -> int:
    if rule.criterion == SQUARED_ERROR:
        return integer_mean(total, weight)
    return (total * ONE + (weight >> 1)) // weight

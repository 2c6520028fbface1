"""Exact least-squares lasso paths, (1/2n)‖y − Xw‖² + λ‖w‖₁, for several targets at once and for very wide data.

scikit-learn's `lars_path` cannot stop one target's path on what the others have selected, so it would follow each one
several times too far. Here a path is a generator, and the paths are merged by falling λ until the budget is met.
Matrices hold one standardised column *a row*, (columns, samples), so that a column is contiguous.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack

_PATH_END = 1e-4  # of the first penalty
_COLLINEAR = 1e-9  # the share of a column's variance that the active columns must leave unexplained
_SCREENED = 2500  # columns in the first working set
_COLUMNS_PER_STEP = 10  # a QR factorisation costs about one step of the path for this many columns
_CHECKS = 6  # points of each path at which all columns are checked
_NEARLY = 0.95  # a column this close to entering at a checked point might enter between two of them


class Knot(NamedTuple):
    """A point at which a column enters or leaves. Coefficients are linear in the penalty between knots."""

    penalty: float
    target: int
    columns: np.ndarray  # the active ones, counting one that enters here
    coefficients: np.ndarray


class _ActiveSet:
    """The columns in the model, their signs and coefficients, and the Cholesky factor of their Gram matrix."""

    def __init__(self, Z: np.ndarray) -> None:
        self.Z, self.columns = Z, np.empty(0, dtype=np.intp)
        self.signs, self.coefficients = np.empty(0), np.empty(0)
        self.factor = np.empty((0, 0), order="F")

    def add(self, column: int, sign: float) -> bool:
        """False, and no change, if the active columns already span this one."""
        k, z = len(self.columns), self.Z[column]
        overlap = lapack.dtrtrs(self.factor, self.Z[self.columns] @ z, lower=1)[0] if k else np.empty(0)
        left = z @ z - overlap @ overlap
        if left <= _COLLINEAR * len(z):
            return False
        factor = np.zeros((k + 1, k + 1), order="F")
        factor[:k, :k], factor[k, :k], factor[k, k] = self.factor, overlap, np.sqrt(left)
        self.factor, self.columns = factor, np.append(self.columns, column)
        self.signs, self.coefficients = np.append(self.signs, sign), np.append(self.coefficients, 0.0)
        return True

    def remove(self, position: int) -> None:
        self.columns = np.delete(self.columns, position)
        self.signs, self.coefficients = np.delete(self.signs, position), np.delete(self.coefficients, position)
        active = self.Z[self.columns]
        self.factor = cholesky(active @ active.T, lower=True, check_finite=False)

    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """How fast the coefficients rise, and every column's correlation falls, as the penalty falls."""
        direction = lapack.dpotrs(self.factor, self.signs, lower=1)[0]
        return direction * self.Z.shape[1], self.Z @ (direction @ self.Z[self.columns])


def class_indicators(y: np.ndarray) -> np.ndarray:
    """One row a class. Two classes need only one, as their paths mirror each other."""
    classes = np.unique(y)
    return (y == classes[int(len(classes) == 2) :, None]).astype(np.float64)


def _soonest(distance: np.ndarray, speed: np.ndarray, eligible: np.ndarray | bool = True) -> tuple[float, int]:
    steps = np.full(len(speed), np.inf)
    np.divide(np.maximum(distance, 0), speed, out=steps, where=eligible & (speed > 1e-9))
    first = int(steps.argmin())
    return float(steps[first]), first


def lasso_knots(Z: np.ndarray, y: np.ndarray, target: int = 0) -> Iterator[Knot]:
    """The path of one centred target, by homotopy (Efron et al. 2004), from the largest penalty down."""
    correlation = Z @ y / len(y)
    first = int(np.abs(correlation).argmax())
    penalty, active = abs(float(correlation[first])), _ActiveSet(Z)
    if penalty <= 1e-7 * np.sqrt(y @ y / len(y)) or not active.add(first, np.sign(correlation[first])):
        return
    end, eligible = penalty * _PATH_END, np.arange(len(Z)) != first
    yield Knot(penalty, target, active.columns, active.coefficients)
    for _ in range(20 * len(Z) + 100):  # real paths are far shorter; this only ends a cycle among exact ties
        direction, slope = active.slopes()
        step, index, event = min(
            (penalty - end, 0, "end"),
            (*_soonest(active.signs * active.coefficients, -active.signs * direction), "leave"),
            (*_soonest(penalty - correlation, 1 - slope, eligible), "positive"),
            (*_soonest(penalty + correlation, 1 + slope, eligible), "negative"),
        )
        penalty, correlation = penalty - step, correlation - step * slope
        active.coefficients = active.coefficients + step * direction
        if event == "leave":
            active.remove(index)
            eligible[:] = True
            eligible[active.columns] = False
        elif event != "end":
            eligible[index] = False
            if not active.add(index, 1.0 if event == "positive" else -1.0):
                continue
        yield Knot(penalty, target, active.columns, active.coefficients)
        if event == "end":
            return


def entry_order(knots: list[Knot]) -> np.ndarray:
    """Columns in the order in which they first enter any path."""
    return np.array(list(dict.fromkeys(int(knot.columns[-1]) for knot in knots)), dtype=np.intp)


def _on_fewer_samples(Z: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stand-in sample for each column and target. They have the same mean products, and so the same paths."""
    both = np.vstack([Z, targets])
    short = np.transpose(np.linalg.qr(both.T, mode="r")) * np.sqrt(len(both) / both.shape[1])
    return np.ascontiguousarray(short[: len(Z)]), short[len(Z) :]


def _merged_paths(Z: np.ndarray, targets: np.ndarray, budget: int) -> list[Knot]:
    if len(Z) + len(targets) < min(Z.shape[1] / 2, _COLUMNS_PER_STEP * budget):
        Z, targets = _on_fewer_samples(Z, targets)
    paths = (lasso_knots(Z, y, target) for target, y in enumerate(targets))
    merged = heapq.merge(*paths, key=lambda knot: -knot.penalty)
    knots: list[Knot] = []
    entered: set[int] = set()
    for knot in merged:
        knots.append(knot)
        entered.add(int(knot.columns[-1]))
        if len(entered) >= budget:
            break
    return knots


def _residual(Z: np.ndarray, y: np.ndarray, knot: Knot) -> np.ndarray:
    return y - knot.coefficients @ Z[knot.columns]


def _checkpoints(Z: np.ndarray, targets: np.ndarray, knots: list[Knot]) -> np.ndarray:
    """Residuals over nλ along each path: a column belongs in the lasso where its product with one reaches 1."""
    scaled = []
    for target, y in enumerate(targets):
        own = [knot for knot in knots if knot.target == target]
        picked = np.unique(np.linspace(0, len(own) - 1, _CHECKS).round().astype(int)) if own else ()
        scaled += [_residual(Z, y, own[i]) / own[i].penalty for i in picked]
        # A path's last knot can lie above the point at which the others filled the budget.
        scaled.append((_residual(Z, y, own[-1]) if own else y) / (knots[-1].penalty if knots else 1e-7))
    return np.array(scaled) / targets.shape[1]


def _closeness(Z: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(Z.dtype)
    blocks = (vectors @ Z[start : start + 8192].T for start in range(0, len(Z), 8192))
    return np.concatenate([np.abs(block).max(axis=0) for block in blocks])


def lasso_paths(Z: np.ndarray, targets: np.ndarray, budget: int) -> list[Knot]:
    """The knots of all centred `targets` (targets, samples), by falling penalty, until `budget` columns have entered.

    Paths are followed on a working set, at first the columns most correlated with a target. Columns outside it that
    break the optimality conditions, or nearly do, are added, and the paths are followed again.
    """
    size = max(_SCREENED, 2 * budget)
    if len(Z) <= 2 * size:
        return _merged_paths(Z.astype(np.float64), targets, budget)
    working = np.sort(np.argpartition(-_closeness(Z, targets), size)[:size])
    while True:
        local = _merged_paths(Z[working].astype(np.float64), targets, budget)
        knots = [knot._replace(columns=working[knot.columns]) for knot in local]
        closeness = _closeness(Z, _checkpoints(Z, targets, knots))
        closeness[working] = 0
        if closeness.max() < _NEARLY:
            return knots
        closest = np.argpartition(-closeness, size)[:size]
        working = np.union1d(working, closest[closeness[closest] > 0])
        size = min(max(size, len(working) // 2), len(Z) - 1)  # growing steps bound the number of rounds

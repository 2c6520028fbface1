"""A particle swarm (Kennedy and Eberhart 1995) over weights that are non-negative and sum to 1."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar

from mlwgpu.saving import Saveable

Objective = Callable[[np.ndarray], float]


def project_onto_simplex(points: np.ndarray) -> np.ndarray:
    """The nearest point of the simplex to each row."""
    descending = -np.sort(-points, axis=1)
    shifts = (descending.cumsum(axis=1) - 1) / np.arange(1, points.shape[1] + 1)
    return np.maximum(points - shifts.max(axis=1, keepdims=True), 0.0)


@dataclass(eq=False, repr=False)
class ParticleSwarm(BaseEstimator, Saveable):
    """Each particle moves by v ← inertia·v + own_pull·r₁·(its best − x) + swarm_pull·r₂·(the swarm's best − x)."""

    n_particles: int = 30
    n_iterations: int = 30
    n_repeats: int = 10
    _: KW_ONLY
    inertia: float = 0.8
    own_pull: float = 0.5
    swarm_pull: float = 0.5
    random_state: Any = None

    def maximize(self, objective: Objective, n_weights: int) -> np.ndarray:
        """The mean of the repeats' best weights, or the best repeat's if that mean loses to a single weight of 1."""
        for name in ("n_particles", "n_iterations", "n_repeats"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(n_weights, "n_weights", Integral, min_val=1)
        rng = check_random_state(self.random_state)
        found = [self._fly(objective, n_weights, rng) for _ in range(self.n_repeats)]
        mean = np.mean(found, axis=0)
        return mean if objective(mean) >= max(map(objective, np.eye(n_weights))) else max(found, key=objective)

    def _fly(self, objective: Objective, n_weights: int, rng: np.random.RandomState) -> np.ndarray:
        # Starting a particle on every vertex means never ending below the best of them.
        inside = rng.dirichlet(np.ones(n_weights), max(self.n_particles - n_weights, 0))
        position = np.vstack([inside, np.eye(n_weights)])
        velocity = np.zeros_like(position)
        best, best_value = position.copy(), np.array([objective(x) for x in position])
        for _ in range(self.n_iterations):
            own, shared = rng.uniform(size=(2, *position.shape))
            velocity *= self.inertia
            velocity += self.own_pull * own * (best - position)
            velocity += self.swarm_pull * shared * (best[best_value.argmax()] - position)
            position = project_onto_simplex(position + velocity)
            value = np.array([objective(x) for x in position])
            better = value > best_value
            best[better], best_value[better] = position[better], value[better]
        return best[best_value.argmax()]

"""fastlmdp beside JAX, NumPy and pomdp-py, on one core in float64.

Each side's answer is checked first. The sides are then timed in turn, and each one's best counts.
"""

import os
import subprocess
import sys

from llvmlite import binding

if "--avx2" in sys.argv:
    os.environ["NUMBA_CPU_FEATURES"] = (
        binding.get_host_cpu_features()
        .flatten()
        .replace("+avx512", "-avx512")
        .replace("+avx10", "-avx10")
    )
    os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX2"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ |= {"OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}

import itertools
import time
from collections.abc import Callable
from typing import Any

import jax_peer
import numba
import numpy as np
import numpy_peer
import pomdp_peer
from numpy.testing import assert_allclose

import fastlmdp as fl
from fastlmdp.fitting.blank import Blank
from fastlmdp.fitting.em import em_step
from fastlmdp.kernels.simd import aligned
from fastlmdp.model.paths import paths_of
from fastlmdp.planning.rank_one import update

FEW, ROUNDS, _SLOW = 256, 9, 1.0  # the last in seconds


class Shape:
    """A dense class with 6 states, 4 actions, 2 observations and 16 symbols, and two policies."""

    def __init__(
        self, contexts: int, horizon: int, models: int, episodes: int, weighed: int
    ) -> None:
        self.models = fl.random_family(contexts, 6, 4, 2, 16, horizon, models)
        self.model, self.dense = self.models[0], numpy_peer.Dense(self.models[0])
        self.episodes, self.weighed = episodes, weighed  # in a call, and in one of the likelihood
        self.mixed = np.random.default_rng(0).dirichlet(np.ones(4), (horizon, 6))
        self.policy = self.mixed.argmax(axis=2)
        print(f"\nM = {contexts}, H = {horizon}, {models:,} models")


Side = tuple[Callable[[], Any], int]  # a call, and the items that it does


def seconds(call: Callable[[], Any]) -> float:
    started, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < 0.05 or not calls:
        call()
        calls += 1
    return elapsed / calls


def compare(task: str, check: Callable[[Any], None], sides: dict[str, Side]) -> None:
    """The first side is ours. "JAX: a" and "JAX: b" are forms of one peer."""
    for call, _ in sides.values():
        check(call())
    speeds = dict.fromkeys(sides, 0.0)
    for _, (name, (call, items)) in itertools.product(range(ROUNDS), sides.items()):
        if speeds[name] and items / speeds[name] > _SLOW:  # so long a call is not noisy
            continue
        speeds[name] = max(speeds[name], items / seconds(call))
    ours, *peers = sides
    print(f"{task}\n  {ours:<32} {speeds[ours]:>13,.0f} /s")
    for _, forms in itertools.groupby(peers, lambda name: name.partition(":")[0]):
        name = max(forms, key=speeds.__getitem__)
        print(
            f"  {name:<32} {speeds[name]:>13,.0f} /s   ours is {speeds[ours] / speeds[name]:,.2f}x",
            flush=True,
        )


def jax_sides(forms: jax_peer.Forms, items: int) -> dict[str, Side]:
    return {f"JAX: {name}": (call, items) for name, call in forms.items()}


def columns(episodes: fl.Episodes) -> numpy_peer.Arrays:
    return episodes.side, episodes.states, episodes.actions, episodes.observations


def sampling(shape: Shape, task: str, policy: np.ndarray) -> None:
    means = np.column_stack(columns(fl.sample(shape.model, policy, 10**6, seed=0))).mean(axis=0)

    def check(drawn: Any) -> None:
        table = np.column_stack(columns(drawn) if isinstance(drawn, fl.Episodes) else drawn)
        assert (abs(table.mean(axis=0) - means) <= 5 * table.std(axis=0) / len(table) ** 0.5).all()

    sides = {
        "fastlmdp": (
            lambda: fl.sample(shape.model, policy, shape.episodes, seed=1),
            shape.episodes,
        ),
        **jax_sides(jax_peer.sample(shape.dense, policy, shape.episodes), shape.episodes),
        "NumPy": (
            lambda: numpy_peer.sample(
                shape.dense, policy, shape.episodes, np.random.default_rng(0)
            ),
            shape.episodes,
        ),
    }
    if policy.ndim == 2:
        sides["pomdp-py"] = (lambda: pomdp_peer.sample(shape.dense, policy, 8 * FEW), 8 * FEW)
    compare(task, check, sides)


def filtering(shape: Shape) -> None:
    episodes = fl.sample(shape.model, shape.policy, shape.episodes, seed=0)
    parts, expected = columns(episodes), fl.beliefs(shape.model, episodes, informed=True)

    def check(found: Any) -> None:
        found = np.swapaxes(found, 0, 1) if found.shape[1] == shape.episodes else found
        assert_allclose(found, expected[: len(found)], rtol=1e-10)

    sides = {
        "fastlmdp": (lambda: fl.beliefs(shape.model, episodes, informed=True), shape.episodes),
        **jax_sides(jax_peer.beliefs(shape.dense, parts), shape.episodes),
        "NumPy": (lambda: numpy_peer.beliefs(shape.dense, *parts), shape.episodes),
        "pomdp-py": (lambda: pomdp_peer.beliefs(shape.dense, *(part[:FEW] for part in parts)), FEW),
    }
    compare("Filtering, all H + 1 beliefs (episodes)", check, sides)


def likelihood(shape: Shape) -> None:
    episodes = fl.sample(shape.model, shape.policy, shape.weighed, seed=0)
    tables, parts = (
        numpy_peer.class_tables(list(map(numpy_peer.Dense, shape.models))),
        columns(episodes),
    )
    expected = fl.log_likelihood(shape.models, episodes)
    sides = {
        "fastlmdp": (lambda: fl.log_likelihood(shape.models, episodes), shape.weighed),
        **jax_sides(jax_peer.log_likelihood(shape.dense, tables, parts), shape.weighed),
        "NumPy": (lambda: numpy_peer.log_likelihood(shape.dense, tables, *parts), shape.weighed),
    }
    compare(
        "Likelihood under every model (episodes)",
        lambda found: assert_allclose(found, expected, rtol=1e-11),
        sides,
    )


@numba.njit(_nrt=False, error_model="numpy")
def update_all(inverses: Any, matrices: Any, features: Any, weights: Any, work: Any) -> None:
    for row in range(len(features)):
        update(inverses, matrices[row], features, row, weights[row], features.shape[1], work)


def rank_one(size: int) -> None:
    rounds, matrices = 256, 120  # one matrix for each (t, s, a) of the model
    features = np.random.default_rng(0).random((rounds, matrices, size))
    expected = np.linalg.inv(np.eye(size) + np.einsum("tbi,tbj->bij", features, features))
    places, weights = (
        np.tile(np.arange(matrices, dtype=np.int32), rounds),
        np.ones(rounds * matrices),
    )

    def ours() -> np.ndarray:
        roots = aligned(matrices, size, size)
        roots[:] = np.eye(size)
        update_all(roots, places, features.reshape(-1, size), weights, aligned(2, size))
        return roots @ roots.transpose(0, 2, 1)

    sides = {
        "fastlmdp": (ours, len(places)),
        **{
            f"JAX, {name}": (call, len(places))
            for name, call in jax_peer.rank_one(features).items()
        },
        "NumPy": (lambda: numpy_peer.rank_one(features), len(places)),
    }
    compare(
        f"Rank-one update, dimension {size} (updates)",
        lambda found: assert_allclose(found, expected, atol=1e-11),
        sides,
    )


def omle() -> None:
    models, episodes, seeds = fl.hard_family(epsilon=0.5), 8000, 64

    def regrets(episodes: int, seeds: int) -> np.ndarray:
        runs = (
            fl.learn(models, 11, learner="omle-blind", episodes=episodes, seed=seed)
            for seed in range(seeds)
        )
        return np.array([run["blind_regret"][-1].as_py() for run in runs])

    expected = regrets(episodes, 1000)

    def check(found: Any) -> None:
        assert abs(found.mean() - expected.mean()) < 5 * expected.std() / len(found) ** 0.5

    sides: dict[str, Side] = {"fastlmdp": (lambda: regrets(10**6, 2), 2 * 10**6)}
    for batch in (16, seeds, 256):
        sides[f"JAX: {batch} seeds at once"] = (
            jax_peer.omle_blind(models, 11, episodes, batch),
            episodes * batch,
        )
    compare("Per-episode omle-blind, 33 models (episodes)", check, sides)


def exploring() -> None:
    model = fl.hard_family()[11]
    played = fl.sample(model, np.full((5, 10, 12), 1 / 12), 40, seed=0)
    paths, twin = paths_of(played, model.layout), numpy_peer.Explorer(model, 1e-3)

    def from_scratch() -> list[float]:
        return [twin.step(*episode) for episode in zip(paths, played.actions, strict=True)]

    assert_allclose(from_scratch()[-1], fl.bonus_value(model, played, ridge=1e-3), rtol=1e-8)

    def ours(copies: int, episodes: int) -> Side:
        models = fl.hard_family(symbol_copies=copies)
        settings = {"learner": "explore-commit", "stop": 0, "ridge": 1e-3 / copies}
        return lambda: fl.learn(models, 11, episodes=episodes, **settings)[
            "bonus"
        ].to_pylist(), episodes

    def check(bonuses: list[float]) -> None:
        assert 0 < bonuses[-1] < bonuses[0]

    sides = {
        "fastlmdp, 33 symbols": ours(1, 50_000),
        "NumPy, from scratch": (from_scratch, len(paths)),
        "fastlmdp, 3,300 symbols": ours(100, 50_000),
        "fastlmdp, 10 times as long": ours(1, 500_000),
    }
    compare("Per-episode Algorithm 2, 33 models (episodes)", check, sides)


def fitting() -> None:
    model = fl.bernoulli_family(models=1)[0]
    episodes = fl.sample(model, np.full((30, 15, 3), 1 / 3), 20_000, seed=0)
    blank = Blank(model, None, sees_contexts=False)
    problem, theta = blank.problem(episodes), blank.random_guess(np.random.default_rng(0))
    plain = theta[:, : model.contexts].clip(1e-300)

    def ours() -> np.ndarray:
        return em_step(problem, theta).counts[:, : model.contexts] - 1

    expected, forms = ours(), numpy_peer.expected_counts(plain, problem.paths)
    sides = {
        "fastlmdp": (ours, 1),
        **jax_sides(jax_peer.expected_counts(plain, problem.paths), 1),
        **{f"NumPy: {name}": (call, 1) for name, call in forms.items()},
    }
    compare(
        "EM on 20,000 episodes, M = 7, S = 15, H = 30 (passes)",
        lambda found: assert_allclose(found, expected, atol=1e-9),
        sides,
    )


def kernels() -> None:
    for sizes in [(8, 5, 256, 16_384, 4096), (32, 20, 4096, 4096, 1024)]:
        shape = Shape(*sizes)
        sampling(shape, "Sampling, a deterministic Markov policy (episodes)", shape.policy)
        sampling(shape, "Sampling, a random Markov policy (episodes)", shape.mixed)
        filtering(shape)
        likelihood(shape)
    print()
    rank_one(8)
    rank_one(16)


if __name__ == "__main__":
    print(binding.get_host_cpu_name())
    kernels()
    if "--avx2" not in sys.argv:
        omle()
        exploring()
        fitting()
        if binding.get_host_cpu_features().get("avx512f"):
            print("\nWith both sides held to AVX2", flush=True)
            subprocess.run([sys.executable, __file__, "--avx2"], check=True)

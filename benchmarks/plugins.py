"""Episodes a second of the learners in examples/, one episode a round on 33 models.

Beside them are the built-in learners, and the same plug-ins without `knowledge` or `compiled`.
"""

import dataclasses
import importlib
import sys
import time
from pathlib import Path

import numpy as np

import fastlmdp as fl

sys.path += [str(Path(__file__).parent), str(Path(__file__).parents[1] / "examples")]
MODELS = fl.hard_family(16, epsilon=0.1)


class Unaided:
    """Posterior sampling without `knowledge`."""

    def __init__(self, models, rng):
        self.models, self.rng, self.scores = models, rng, np.zeros(len(models))
        self.policies = [fl.plan(model, informed=True).policy for model in models]

    def propose(self):
        return self.policies[np.argmax(self.scores + self.rng.gumbel(size=len(self.scores)))]

    def observe(self, episodes):
        self.scores += fl.log_likelihood(self.models, episodes)


class Aided:
    """The same, with `knowledge`."""

    def __init__(self, knowledge, rng):
        self.scores, self.rng = knowledge.log_likelihood, rng

    def propose(self):
        return np.argmax(self.scores + self.rng.gumbel(size=len(self.scores)))


def example(name: str) -> type:
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute)


def in_python(learner: type) -> type:
    declared = dataclasses.replace(learner._fastlmdp_declared, compiled=False)
    return type(learner.__name__, (learner,), {"_fastlmdp_declared": declared})


def seconds(learner: str | type, episodes: float) -> float:
    started = time.perf_counter()
    fl.learn(MODELS, 3, learner=learner, episodes=episodes)
    return time.perf_counter() - started


def rates(learners: dict[str, tuple[str | type, float]]) -> dict[str, float]:
    """The best of five rounds, in each of which all learners take their turn."""
    turns = [[count / seconds(one, count) for one, count in learners.values()] for _ in range(5)]
    return dict(zip(learners, np.max(turns, axis=0).tolist(), strict=True))


def main() -> None:
    names = ["greedy:Greedy", "tempered:Tempered", "omle:OMLE", "q_learning:QLearning"]
    greedy, tempered, omle, q_learning = map(example, names)
    seconds(in_python(greedy), 10)  # loads the engine's kernels
    for learner in (greedy, tempered, omle, q_learning):
        first, again = seconds(learner, 10), min(seconds(learner, 10) for _ in range(3))
        print(f"{learner.__name__} compiles in {first:.1f} s; its next run takes {again:.3f} s")
    speeds = rates(
        {
            "greedy": ("greedy", 3e6),
            "compiled greedy": (greedy, 3e6),
            "posterior-informed": ("posterior-informed", 1e6),
            "compiled sampling": (tempered, 1e6),
            "omle-informed": ("omle-informed", 2e6),
            "compiled OMLE": (omle, 2e6),
            "sampling without knowledge": (Unaided, 5000),
            "Q-learning in Python": (in_python(q_learning), 500),
            "sampling with knowledge, in Python": (Aided, 5e4),
            "the tempered example, in Python": (in_python(tempered), 3e4),
            "compiled Q-learning": (q_learning, 1e5),
        }
    )
    for name, other in [
        ("compiled greedy", "greedy"),
        ("compiled sampling", "posterior-informed"),
        ("compiled OMLE", "omle-informed"),
        ("sampling with knowledge, in Python", "sampling without knowledge"),
        ("the tempered example, in Python", "sampling without knowledge"),
        ("compiled Q-learning", "Q-learning in Python"),
    ]:
        ratio = speeds[name] / speeds[other]
        print(f"{name:<36} {speeds[name]:>11,.0f}  {ratio:>7.2f} × {other} ({speeds[other]:,.0f})")


if __name__ == "__main__":
    main()

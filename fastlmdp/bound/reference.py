"""The bound from one reference model: each b of step 2, and step 7. __init__.py lists the steps.

Model 0 is the reference. Δ_i is a policy's *gap*, or regret in one episode of model i, and KL_i is
KL(0 ‖ i). Model i's *cap* b is the most that Δ_i - s · Δ_0 can be. A *program* is one s's search.

Models that are about equally far from the reference, and have about the same b, form a *group*. The
proof allows any grouping, with the largest b and the means of Δ and KL.

The policies of the mixture are found one by one (column generation). The program's weights give
each history a score, and one backward pass finds the policy that they favour most. K times that
policy's score, with the cuts' constants, is a bound whatever the weights are. If it is well below
the program's value, the policy joins the mixture's.
"""

from typing import Any, NamedTuple

import numpy as np

from ..information.history_tree import HistoryTree, require_small
from ..kernels.jit import Floats, Ints, Records
from ..kernels.tables import PRIOR, ClassTables
from ..model.model_class import ModelClass
from ..planning.settings import Planning
from ..planning.whole_class import plan_all
from .program import FIRST_CUT, REFERENCE_ROW, Program, new_program, solve

# Two arms want s = 0, a costly query s = 1, and the paper's family a little more.
S_VALUES = (0.0, 1.0, 1.02, 1.1, 1.5, 3.0, 10.0)
_CLOSE = 1.005
_MOST_PASSES = 40  # for one s at one K
_TIED = 2e-13  # of the largest value: the planner takes values this close as equal
_ROUNDING = 1e-14  # of the largest value: taken off a bound, for each unit of weight on values


class Witness(NamedTuple):
    bound: float
    reference: Any  # its number, or on a box its parameters; None for the mean, or if no bound
    s: float | None
    binding: list[Any]  # the models on which the proof puts weight
    reference_regret: float | None  # of the latest mixture, over the run


class Reference:
    def __init__(
        self,
        models: ModelClass,
        index: int | None,
        values: Floats,
        informed: bool,
        planning: Planning,
        kinds: Ints | None = None,
    ) -> None:
        """`values` has each member's optimum.

        If `index` is None, the last of `models` is the reference. It pays 0 and is no member.
        Then Δ_0 is 0, which is the proof's "take s = 0, and drop Δ_0".
        Models of different `kinds` never share a group.
        """
        self.index, self._scale = index, _largest_value(models)
        if index is None:
            index, values = len(values), np.append(values, 0.0)
        self._place = index
        others, distances = self._comparable(models)
        require_small(models, len(others), len(np.unique(_rounded(distances))), informed)
        caps = self._caps(models, others, values, informed, planning)
        kept = caps[0] > 0  # the proof needs b > 0, and the least s has the largest b
        keys = _rounded(np.vstack([distances, caps]).T[kept])
        if kinds is not None:
            keys = np.column_stack([keys, kinds[others[kept]]])
        group_of = np.append(0, 1 + np.unique(keys, axis=0, return_inverse=True)[1])
        self._group_of = group_of = group_of.astype(np.int32)
        self._members = np.append(np.int32(index), others[kept])
        # A tree compares its members with the first, which must be alone in group 0.
        self._tree = HistoryTree(models, self._members, group_of, informed, planning.discount)
        self._optima = np.bincount(group_of, values[self._members]) / np.bincount(group_of)
        largest = np.zeros((self._tree.groups, len(S_VALUES)))
        np.maximum.at(largest, group_of[1:], caps.T[kept])
        # A larger s with the same b only lowers p.
        is_new = np.append(True, (np.diff(largest) < -1e-6 * largest[:, 1:]).any(axis=0))
        self.programs = [
            new_program(s, own.copy())
            for s, own, new in zip(S_VALUES, largest.T, is_new, strict=True)
            if new and own.any()
        ]
        # (policies, groups): Δ and KL of the policies so far. The first is the reference's best.
        self._gaps = self._divergences = np.empty((0, self._tree.groups))
        self._add(*self._best_policy(np.eye(1, self._tree.groups)[0], np.zeros(self._tree.groups)))

    def _comparable(self, models: ModelClass) -> tuple[Ints, Floats]:
        """The other models with a finite KL, and that KL over all histories (a tree's `totals`)."""
        others = np.delete(np.arange(len(models), dtype=np.int32), self._place)
        members, group_of = np.append(np.int32(self._place), others), np.ones(len(models), np.int32)
        group_of[0] = 0
        distances = HistoryTree(models, members, group_of, informed=False).totals[1:]
        self.infinite = int(np.isinf(distances).sum())  # they rule out an episode of the reference
        return others[np.isfinite(distances)], distances[np.isfinite(distances)]

    def _caps(
        self, models: ModelClass, others: Ints, values: Floats, informed: bool, planning: Planning
    ) -> Floats:
        """Step 2's b = max over π of Δ_i(π) - s · Δ_0(π), as (values of s, models); 0 if it is ≤ 0.

        That is V*_i - s · V*_0 + max over π of (s · V_0(π) - V_i(π)). The planner finds the last.
        """

        def at(s: float, chosen: Ints) -> Floats:
            tables = _opposed(models, self._place, chosen, s)
            _, _, optima = plan_all(models.layout, tables, [informed], planning)
            best = optima * (1 + s)
            caps = values[chosen] - s * values[self._place] + best
            doubt = _TIED * self._scale * (1 + s)  # a larger b is safe
            return np.where(caps > doubt, caps + doubt, 0.0)

        # b never rises with s. Once it is about as low as at the last s, it is kept as it is.
        lowest, caps = at(S_VALUES[-1], others), np.zeros((len(S_VALUES), len(others)))
        is_falling = np.ones(len(others), np.bool_)
        for row, s in enumerate(S_VALUES):
            caps[row] = caps[row - 1]
            caps[row, is_falling] = (
                lowest[is_falling] if s == S_VALUES[-1] else at(s, others[is_falling])
            )
            is_falling &= caps[row] > lowest * (1 + 1e-6)
        return caps

    def _best_policy(self, on_gaps: Floats, on_divergences: Floats) -> tuple[Floats, Floats]:
        """Δ and KL of the policy with the least on_gaps · Δ - on_divergences · KL.

        The least Δ is the highest value. `maximise` takes and gives one number for each group.
        """
        values, divergences = self._tree.maximise(on_gaps, on_divergences)
        return np.maximum(self._optima - values, 0.0), divergences

    def _add(self, gaps: Floats, divergences: Floats) -> None:
        self._gaps = np.vstack([self._gaps, gaps])
        self._divergences = np.vstack([self._divergences, divergences])

    def improved(self, best: Witness, program: Program, episodes: int) -> Witness:
        """The better of `best` and what this program proves of a run of so many episodes.

        `solve` gives the value per episode of a mixture of the policies so far, and leaves it in
        `state`. A cut is on_gap · (Δ_g - s · Δ_0) - on_divergence · K · KL_g + constant.
        """
        groups, state = self._tree.groups, program.state[0]
        # A longer run teaches more, so a program's value for each episode can only fall.
        if state["upper"] * episodes <= best.bound:
            return best
        for _ in range(_MOST_PASSES):
            floor = max(best.bound, 1e-9 * program.caps.max()) / episodes
            upper = solve(program, self._gaps, self._divergences, episodes, floor)
            cuts = program.cuts[: state["cuts"]]
            weights = program.weights[REFERENCE_ROW : FIRST_CUT + len(cuts)]
            if not (upper > _CLOSE * floor and weights.sum() > 0):
                break
            # Step 7. The floor's weight proves nothing, so the others are scaled to a sum of 1.
            # Their weighted mean is on_gaps · Δ - on_divergences · KL + a constant.
            on_reference, on_cuts = np.split(weights / weights.sum(), [1])
            on_gaps = _by_group(cuts, on_cuts, "on_gap", groups)
            on_gaps[0] = on_reference.item() - program.s * on_gaps.sum()
            on_divergences = _by_group(cuts, on_cuts, "on_divergence", groups) * episodes
            gaps, divergences = self._best_policy(on_gaps, on_divergences)  # the backward pass
            score = on_gaps @ gaps - on_divergences @ divergences
            known = (self._gaps @ on_gaps - self._divergences @ on_divergences).min()
            rounding = _ROUNDING * self._scale * np.abs(on_gaps).sum()
            bound = float(score + on_cuts @ cuts["constant"] - rounding) * episodes
            if bound > best.bound:
                binding = self._members[(on_divergences > 0)[self._group_of]].tolist()
                regret = float(state["reference_regret"]) * episodes
                best = Witness(bound, self.index, program.s, binding, regret)
            if upper * episodes <= _CLOSE * best.bound or score >= known - rounding:
                break  # no policy would lower the program's value by much
            self._add(gaps, divergences)
        return best


def is_one_policy_optimal(
    models: ModelClass, values: Floats, informed: bool, planning: Planning
) -> bool:
    """Whether some policy is optimal in every model: its mean value is then their mean optimum."""
    members = np.arange(len(models), dtype=np.int32)
    tree = HistoryTree(
        models, members, members.clip(0, 1), informed, planning.discount, most_nats=1.0
    )
    shares = np.array([1, len(models) - 1]) / len(models)  # the groups: model 0, and the rest
    reached = tree.maximise(shares, np.zeros(2))[0] @ shares
    return bool(values.mean() - reached <= _TIED * _largest_value(models))


def _by_group(cuts: Records, weights: Floats, field: str, groups: int) -> Floats:
    return np.bincount(cuts["group"], weights * cuts[field], groups).astype(float)


def _largest_value(models: ModelClass) -> float:
    """H times the largest |reward|, which bounds any value. `_opposed` explains the tables."""
    layout, (pool, base, column, variants) = models.layout, models.tables
    rewards = slice(len(layout.target), None)
    rows = zip(base[rewards], variants.max(axis=1)[column[rewards]], strict=True)
    return layout.horizon * max(
        float(np.abs(pool[low : low + last + 1]).max()) for low, last in rows
    )


def _rounded(numbers: Floats) -> Floats:
    """Equal for numbers that agree to about four digits. Any grouping gives a valid bound."""
    return np.round(1e4 * np.log(np.maximum(numbers, 1e-300)))


def _opposed(models: ModelClass, index: int, chosen: Ints, s: float) -> ClassTables:
    """For each chosen model i, the LMDP in which a policy is worth (s · V_0 - V_i) / (1 + s).

    It has the contexts of the reference, and then those of model i with their rewards negated.
    A model is a table with a column for each context: rows of chances, and then rows of rewards.
    Row r of model i is pool[base[r] + variants[column[r], i]], so each pool row is joined once.
    """
    pool, base, column, variants = models.tables
    counts = variants.max(axis=1)[column] + 1
    first, row = np.cumsum(counts) - counts, np.repeat(np.arange(len(base)), counts)
    halves = [models.vectors_of(index)[row], pool[np.arange(len(row)) + (base - first)[row]]]
    halves[1][row >= len(models.layout.target)] *= -1.0
    for half, weight in zip(halves, (s, 1.0), strict=True):
        half[row == PRIOR] *= weight / (1 + s)
    return ClassTables(
        np.hstack(halves), first.astype(np.int32), column, variants.take(chosen, axis=1)
    )

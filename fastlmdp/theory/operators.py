"""The predictive state representation of section 4."""

import numpy as np

from ..kernels.jit import Floats
from ..model.layout import require_room
from ..model.lmdp import LMDP, require_model
from ..support.errors import InputError


def psr_operators(model: LMDP) -> tuple[Floats, Floats]:
    """The operators of a model's predictive state representation (section 4).

    Without the policy's factor, a symbol ι and a trajectory τ have the probability

        P(ι, τ) = (B[s_H, a_H, o_H, s_H+1] ··· B[s_1, a_1, o_1, s_2] b0[s_1])[ι]

    Parameters
    ----------
    model : LMDP
        Its side matrix must have rank M.

    Returns
    -------
    B : array (S, A, O, S, I, I)
        side · diag(P(o, s' | ·, s, a)) · side⁺, where side⁺ is the pseudo-inverse.
    b0 : array (S, I)
        The joint probability of each start state and symbol.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> B, b0 = fl.psr_operators(fl.random_family(states=3, symbols=4)[0])
    >>> B.shape, round(float(b0.sum()), 6)
    ((3, 2, 2, 3, 4, 4), 1.0)
    """
    require_model(model)
    side = model.side
    if (rank := np.linalg.matrix_rank(side)) < model.contexts:
        raise InputError(
            f"side has rank {rank} for {model.contexts} contexts, so it has no left inverse and "
            "the operators do not exist"
        )
    size = model.states**2 * model.actions * model.observations * model.symbols**2
    require_room("The operators", size, "Use fewer symbols or states.")
    operators = np.einsum(
        "im,msaot,mj->saotij", side, model.dynamics, np.linalg.pinv(side), optimize=True
    )
    return operators, (side @ (model.prior[:, None] * model.initial)).T

"""How long a plug-in's proposal is held, if it gives no count.

A learner that draws its policy at random, as Thompson sampling does, becomes another learner once
one draw is held for a share of the whole run. So after n episodes, such a proposal is held for at
most 1 + √n more. It counts as random if the learner's generator has moved since the last round.
"""

import ctypes
from typing import NamedTuple

import numpy as np

from ...kernels.jit import Words, inline

_LATEST, _HAS_DRAWN = 0, 1  # in `seen`: a hash of the generator last round; whether it ever moved


class Draws(NamedTuple):
    """A view into the learner's generator, by which a compiled loop sees that it has drawn."""

    state: Words
    half: Words  # the unused half of the last word, and whether there is one
    seen: Words

    @property
    def were_made(self) -> bool:
        return bool(self.seen[_HAS_DRAWN])


def draws_of(rng: np.random.Generator | None) -> Draws:
    """Watch `rng` from now on. The caller keeps it alive. With None, no draw is ever seen."""

    def words_at(address: int) -> Words:
        return np.ctypeslib.as_array((ctypes.c_uint64 * 2).from_address(address))

    state, half = np.zeros(2, np.uint64), np.zeros(1, np.uint64)
    if rng is not None:  # PCG64 keeps a pointer to its 128 bits, and then the half
        outer = words_at(rng.bit_generator.ctypes.state_address)
        state, half = words_at(int(outer[0])), outer[1:]
    return Draws(state, half, np.array([state[0] ^ state[1] ^ half[0], 0], np.uint64))


@inline
def held_for(draws: Draws, batch: float, own: int, episode: int) -> float:
    """A round's length; ask once a round. `own` is a numbered policy's episodes, or else all."""
    now = draws.state[0] ^ draws.state[1] ^ draws.half[0]
    if now == draws.seen[_LATEST]:
        return np.floor(1.0 + batch * own)
    draws.seen[_LATEST], draws.seen[_HAS_DRAWN] = now, 1
    return np.floor(1.0 + min(batch * episode, np.sqrt(episode)))

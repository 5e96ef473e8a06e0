"""Side matrices of chosen strength."""

import numpy as np

from ..kernels.jit import Floats


def noisy_label(symbols: int, contexts: int, strength: float) -> Floats:
    """(I, M): with chance `strength` the symbol names the context; otherwise it is uniform.

    Context m owns the symbols equal to m modulo min(I, M). With I ≥ M, α equals `strength`.
    """
    labels = min(symbols, contexts)
    owned = np.arange(symbols)[:, None] % labels == np.arange(contexts) % labels
    return strength * owned / owned.sum(axis=0) + (1 - strength) / symbols

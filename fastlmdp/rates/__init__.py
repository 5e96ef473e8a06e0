"""From regret curves to exponents, bounds and figures."""

"""From regret curves to exponents and comparisons."""

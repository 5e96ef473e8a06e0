"""Models, policies and episodes, and the exact computations on them."""

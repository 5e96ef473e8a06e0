"""The lower bound on regret for any finite class. docs/method.md has the proof."""

"""Models that are fitted to episodes."""

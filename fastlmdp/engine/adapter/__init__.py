"""The adapter, which runs a user's learner. plugin.py is the way in."""

"""Sweeps: from a spec to runs, and from runs to a results folder."""

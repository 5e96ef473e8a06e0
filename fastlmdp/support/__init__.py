"""Errors, checks, messages, files and cores. Nothing here knows of latent MDPs, or needs Numba."""

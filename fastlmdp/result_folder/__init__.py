"""A results folder: its format, reading it, and adding to it. Reading one needs no Numba."""

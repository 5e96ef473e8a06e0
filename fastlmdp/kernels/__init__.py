"""Compiled loops: arrays in, arrays out. No kernel allocates or knows a family."""

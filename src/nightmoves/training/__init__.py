"""Fitting models with Lightning. Needs the `train` extra."""

"""Imports every module of this layer, which fills the table of NumPy's functions."""

from tilewise._numpy import arguments

__all__ = ["arguments"]

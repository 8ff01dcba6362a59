"""Imports every module of this layer, which fills the table of NumPy's functions."""

"""Cholesky, LU and triangular matrices."""

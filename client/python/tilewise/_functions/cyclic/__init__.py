"""BLAS on a ring of slots, and the L-BFGS history that is kept in one."""

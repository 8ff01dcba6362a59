"""The layer that records operations, sends them in batches, and owns the matrices on the pool."""

"""The layer that turns operands into submitted steps, and owns the matrices stored on the pool."""

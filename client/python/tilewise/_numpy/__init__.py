"""NumPy's functions on handles, with a module for each group.

A function has NumPy's name and signature, and enters itself in the table behind
`__array_function__`. Most are written with other functions of NumPy:

    @implements(np.ptp)
    def ptp(a: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False) -> Matrix:
        return into(out, np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims))
"""

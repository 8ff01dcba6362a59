"""The operations, with a module or a folder for each family.

An operation is one function. Its first argument is the session, so one line in `Session`, such as
`negate = arrays.negate`, makes it a method with this signature and docstring:

    def negate(session: HasGraph, a: ArrayLike) -> Matrix:
        '''Submits −a.'''
        return Matrix(*submit(session._graph, Negate(), a=as_matrix("a", a)))
"""

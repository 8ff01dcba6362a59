"""NumPy's installed tests of `numpy.linalg`, with the functions' work done on a pool.

Each function is replaced by one that uploads its arrays, calls the original on the handles, and
downloads the results. A call with a stack or with a type that the pool lacks stays with NumPy, and
a test fails unless the pool has computed for it.
"""

import fnmatch
import inspect
import itertools
import warnings

import numpy as np
import pytest

import tilewise as tw
from tilewise._matrix import dispatch
from tilewise._transport.elements import ELEMENT_TYPES

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    SUITES = [
        pytest.importorskip(f"numpy.linalg.tests.{name}")
        for name in ("test_linalg", "test_regression")
    ]

# These have no call for the pool.
ELSEWHERE = {
    "stacks": """
        *generalized* *stacked* TestSolve.test_1_d TestSolve.test_0_size* TestCholesky.test_0_size
        TestNorm*.test_keepdims *rtol_argument test_diagonal test_trace
    """,
    "eig, eigvals and tensors": "TestEig.* TestEigvals.* *test_eig_build TestTensor*",
    "other types": "*longdouble* *intmin *object_array test_unsupported_commontype",
    "NumPy's own BLAS and private functions": """
        test_blas64* test_xerbla* test_sdot* *openblas* *dynamic_programming_logic
    """,
}
# These expect the words of NumPy's error messages, so here only the error's type is checked.
WORDING = {
    "test_cross",
    "test_matrix_transpose",
    "test_pinv_rtol_arg",
    "TestLstsq.test_incompatible_dims",
    "TestMatrixRank.test_matrix_rank",
}
# These depend on the last bits, so they may fail on some devices.
LAST_BITS = {"TestLstsq.test_rcond": "a singular value of 0 must come out above 2⁻⁵³·σ₁"}


def installed_tests():
    for suite in SUITES:
        for name, member in vars(suite).items():
            if name.startswith("test_"):
                yield name, None, member
            elif name.startswith("Test") and inspect.isclass(member):
                for method in dir(member):
                    if method.startswith("test_"):
                        yield f"{name}.{method}", member, getattr(member, method)


def cases():
    patterns = " ".join(ELSEWHERE.values()).split()
    for name, owner, function in installed_tests():
        if not any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            yield pytest.param(name, owner, function, id=name)


def parameter_sets(*marked):
    """Every combination of what `pytest.mark.parametrize` lists for a test and its class."""
    choices = []
    for mark in (mark for each in marked for mark in getattr(each, "pytestmark", [])):
        if mark.name == "parametrize":
            names, rows = mark.args
            names = names.replace(",", " ").split() if isinstance(names, str) else names
            rows = rows if len(names) > 1 else [[value] for value in rows]
            choices.append([dict(zip(names, row, strict=True)) for row in rows])
    for parts in itertools.product(*choices):
        yield {name: value for part in parts for name, value in part.items()}


class OnPool:
    """Counts the calls that the pool has answered or refused."""

    def __init__(self, session):
        self.session = session
        self.calls = 0
        self._uploads = {}

    def replace(self, function):
        names = list(inspect.signature(function).parameters)
        operands = 2 if names[1:2] in (["b"], ["x2"]) else 1
        is_chain = function.__name__ == "multi_dot"

        def on_pool(*arguments, **options):
            arrays = list(map(np.asanyarray, arguments[0] if is_chain else arguments[:operands]))
            if not arrays or not all(map(self._fits, arrays)):
                return function(*arguments, **options)
            self.calls += 1
            handles = list(map(self._upload, arrays))
            result = function(
                *([handles] if is_chain else handles), *arguments[operands:], **options
            )
            return (
                result if result is options.get("out") else self._download(result, type(arrays[0]))
            )

        return on_pool

    @staticmethod
    def _fits(array):
        return array.ndim <= 2 and array.dtype.newbyteorder("=") in ELEMENT_TYPES

    def _upload(self, array):
        """Spread over the ranks, small as it is."""
        if (key := (array.dtype, array.shape, array.tobytes())) not in self._uploads:
            handle = self.session.upload(array, layout="grid")
            self._uploads[key] = handle if array.dtype.kind in "fc" else handle.astype(array.dtype)
        return self._uploads[key]

    def _download(self, result, kind):
        if isinstance(result, tuple):
            return getattr(result, "_make", tuple)(self._download(each, kind) for each in result)
        assert isinstance(result, tw.Matrix)
        return result.numpy().view(kind)[()]


@pytest.fixture
def on_pool(s, monkeypatch):
    pool = OnPool(s)
    for name in np.linalg.__all__:
        if (function := getattr(np.linalg, name)) in dispatch.IMPLEMENTATIONS:
            replacement = pool.replace(function)
            for module in np.linalg, *SUITES:
                if getattr(module, name, None) is function and name not in vars(np):
                    monkeypatch.setattr(module, name, replacement)
            monkeypatch.setattr(np.linalg, name, replacement)
    # The strided cases are the same matrices again, once they are uploaded.
    base = SUITES[0].LinalgTestCase
    monkeypatch.setattr(base, "TEST_CASES", [c for c in base.TEST_CASES if "strided" not in c.tags])
    return pool


@pytest.mark.parametrize(("name", "owner", "function"), list(cases()))
def test_installed(on_pool, monkeypatch, name, owner, function):
    if name in WORDING:
        raises = pytest.raises
        monkeypatch.setattr(pytest, "raises", lambda kind, match: raises(kind))
        monkeypatch.setattr(SUITES[0], "assert_raises_regex", lambda kind, _: raises(kind))
    np.random.seed(0)
    try:
        for parameters in parameter_sets(owner, function):
            function(*([owner()] if owner else []), **parameters)
    except AssertionError:
        if name not in LAST_BITS:
            raise
        pytest.xfail(LAST_BITS[name])
    assert on_pool.calls

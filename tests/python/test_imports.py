"""The SDK's imports point down its layers, and form no circle."""

import ast
import graphlib
import inspect
from pathlib import Path

import pytest

import tilewise as tw

# From the bottom up. A module may import its own layer and those before it.
LAYERS = [
    "tilewise.v1",
    "tilewise.errors",
    "tilewise.formats",
    "tilewise._transport",
    "tilewise._graph",
    "tilewise._matrix",
    "tilewise._functions",
    "tilewise._numpy",
    "tilewise.array_api",
    "tilewise._session",
    "tilewise._local",
    "tilewise",
    "tilewise.airflow",
]


@pytest.fixture(scope="module")
def sources():
    """The text of each module, by its name."""
    package = Path(tw.__file__).parent
    paths = {path.relative_to(package.parent): path for path in package.rglob("*.py")}
    return {
        ".".join(name.with_suffix("").parts).removesuffix(".__init__"): path.read_text()
        for name, path in paths.items()
        if "_service" not in name.parts  # The platform wheel's programs.
    }


def layer(module):
    return ".".join(module.split(".")[:2])


def imported(statement, modules):
    """The modules that a statement gives access to."""
    if isinstance(statement, ast.Import):  # `import a.b` also binds `a`.
        names = [alias.name for alias in statement.names]
        return names + [name.partition(".")[0] for name in names]
    if isinstance(statement, ast.ImportFrom):
        parent = "." * statement.level + (statement.module or "")
        names = [f"{parent}.{alias.name}" for alias in statement.names]
        return [name if name in modules else parent for name in names]
    return []


def faults(sources):
    graph = {module: set() for module in sources}
    for module, text in sources.items():
        if layer(module) not in LAYERS:
            yield f"{module} is in no layer"
            continue
        if layer(module) == "tilewise.v1":  # Generated.
            continue
        allowed = LAYERS[: LAYERS.index(layer(module)) + 1]
        tree = ast.parse(text)
        for statement in ast.walk(tree):
            for target in imported(statement, sources):
                if target == "grpc" and layer(module) != "tilewise._transport":
                    yield f"{module} imports gRPC outside the transport"
                if target.startswith("."):
                    yield f"{module} has a relative import"
                if target.partition(".")[0] != "tilewise":
                    continue
                graph[module].add(target)
                if layer(target) not in allowed:
                    yield f"{module} imports {target}, which is above it"
                if statement not in tree.body:
                    yield f"{module} imports {target} inside a function or a condition"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"a circle: {' <- '.join(error.args[1])}"


def test_imports_point_down_and_form_no_circle(sources):
    assert list(faults(sources)) == []


@pytest.mark.parametrize(
    ("module", "added", "fault"),
    [
        ("_transport.window", "from tilewise._graph.view import View", "above it"),
        ("_graph.view", "from tilewise._matrix import matrix", "above it"),
        ("_matrix.matrix", "from tilewise import Session", "above it"),
        ("_matrix.matrix", "import tilewise.errors", "above it"),
        ("_graph.view", "from tilewise._graph.node import Node", "a circle"),
        ("_graph.view", "def f():\n from tilewise import errors", "inside a function"),
        ("_graph.view", "if TYPE_CHECKING:\n from tilewise import errors", "a condition"),
        ("_graph.view", "from .. import Matrix", "relative"),
        ("_graph.view", "import grpc", "gRPC"),
        ("_new", "", "no layer"),
    ],
)
def test_a_wrong_import_is_found(sources, module, added, fault):
    name = f"tilewise.{module}"
    assert fault in "\n".join(faults({**sources, name: f"{sources.get(name, '')}\n{added}"}))


def test_every_method_of_a_session_shows_its_docstring_and_signature(s):
    methods = inspect.getmembers(s, inspect.ismethod)
    public = {name: method for name, method in methods if not name.startswith("_")}
    assert list(inspect.signature(public["vdot"]).parameters) == ["a", "b"]
    for name, method in public.items():
        assert (method.__name__, bool(method.__doc__)) == (name, True)

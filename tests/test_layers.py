"""Imports point down the list in docs/architecture.md, and the mathematics stays free of the outside world."""

import ast
from pathlib import Path

import pytest

import tonewatch

PACKAGE = Path(tonewatch.__file__).parent
LAYERS = [
    ["__main__"],
    ["cli"],
    ["web"],
    ["monitor", "demo"],
    ["pipeline"],
    ["settings"],
    ["report"],
    ["api"],
    ["store"],
    ["collect"],
    ["scoring"],
    ["tables"],
    ["stories"],
    ["model"],
    ["core"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
STAGES = ["publish", "stories", "index", "score", "ingest"]
FILES = sorted(file for file in PACKAGE.rglob("*.py") if file != PACKAGE / "__init__.py")


def imports(file):
    """Dotted names, including those imported inside functions."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def place(file):
    return file.relative_to(PACKAGE).with_suffix("").parts


def test_imports_point_down():
    upward = [
        (str(file.relative_to(PACKAGE)), ".".join(name))
        for file in FILES
        for name in imports(file)
        if name[0] == "tonewatch" and len(name) > 1 and DEPTH[name[1]] < DEPTH[place(file)[0]]
    ]
    assert upward == []


def test_the_pipeline_s_stages_import_only_earlier_ones():
    assert sorted(path.stem for path in (PACKAGE / "pipeline").iterdir() if path.name[0] != "_") == sorted(STAGES)
    upward = [
        (file.name, ".".join(name))
        for file in FILES
        for name in imports(file)
        if place(file)[0] == "pipeline"
        and name[:2] == ["tonewatch", "pipeline"]
        and STAGES.index(name[2]) < STAGES.index(place(file)[1])
    ]
    assert upward == []


@pytest.mark.parametrize("layer", ["model", "stories"])
def test_the_mathematics_has_no_sql_clock_network_or_printing(layer):
    for file in (PACKAGE / layer).rglob("*.py"):
        assert not {name[0] for name in imports(file)} & {"sqlalchemy", "sqlite3", "time", "aiohttp", "socket"}, file
        calls = [node.func for node in ast.walk(ast.parse(file.read_text("utf-8"))) if isinstance(node, ast.Call)]
        assert not {getattr(call, "attr", getattr(call, "id", "")) for call in calls} & {"print", "now", "today"}, file


def test_only_the_store_writes_sql():
    for file in FILES:
        from_sqlalchemy = {name[-1] for name in imports(file) if name[0] == "sqlalchemy"}
        assert place(file)[0] == "store" or from_sqlalchemy <= {"Connection"}, file


def test_tests_do_not_import_benchmarks():
    tests = Path(__file__).parent
    benchmarks = {file.stem for file in (tests.parent / "benchmarks").glob("*.py")}
    benchmarks -= {file.stem for file in tests.rglob("*.py")}
    assert [file.name for file in tests.rglob("*.py") if benchmarks & {name[0] for name in imports(file)}] == []

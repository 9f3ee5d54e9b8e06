import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def imported_packages(*folders):
    for path in (path for folder in folders for path in ROOT.glob(f"{folder}/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_library_that_is_imported_is_declared_with_a_floor():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    required = map(Requirement, project["dependencies"] + project["optional-dependencies"]["cluster"])
    declared = {canonicalize_name(each.name) for each in required if ">=" in str(each.specifier)}
    providers = packages_distributions()
    foreign = (
        set(imported_packages("mmm_pipeline", "assets"))
        - sys.stdlib_module_names
        - {"mmm_pipeline", "mmm_assets"}
    )
    assert {name for name in foreign if not declared & set(map(canonicalize_name, providers[name]))} == set()


def test_the_tests_import_nothing_from_the_benchmarks():
    assert "benchmarks" not in set(imported_packages("tests"))

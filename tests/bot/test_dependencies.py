"""pyproject.toml declares what the product uses and no more, each with an upper bound."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
LOCKED = {
    package["name"]: Version(package["version"])
    for package in tomllib.loads((ROOT / "uv.lock").read_text())["package"]
}
DECLARED = {
    requirement.name: requirement
    for group in (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
    for requirement in map(Requirement, group)
    if requirement.name != PROJECT["name"]
}
# Each is a part of a declared package, which sets its version.
PARTS_OF_OTHERS = {"hiredis": "redis", "pydantic-core": "pydantic", "pydantic-monty-client": "pydantic-monty"}
FOR_THE_MODELS_CODE = {"jinja2", "python-pptx", "scipy", "seaborn", "tabulate", "xlrd"}
DATA = {"tzdata"}  # which the standard library reads


@pytest.fixture(scope="module")
def imported():
    sources = "\n".join(path.read_text() for top in ("agent", "bot") for path in (ROOT / top).rglob("*.py"))
    modules = set(re.findall(r"^ *(?:from|import) (\w+)", sources, re.M)) - sys.stdlib_module_names
    providers = packages_distributions()
    names = {canonicalize_name(name) for module in modules for name in providers.get(module, ())}
    return {PARTS_OF_OTHERS.get(name, name) for name in names}


def test_all_that_the_product_imports_is_declared(imported):
    assert "httpx" in imported
    assert imported - DECLARED.keys() - {PROJECT["name"]} == set()


def test_all_that_is_declared_is_used(imported):
    assert DECLARED.keys() - imported - FOR_THE_MODELS_CODE - DATA == set()


@pytest.mark.parametrize("name", sorted(DECLARED.keys() - DATA))
def test_a_release_that_may_break_us_is_not_installed(name):
    locked = LOCKED[name]
    breaking = f"{locked.major + 1}.0" if locked.major else f"0.{locked.minor + 1}"
    assert locked in DECLARED[name].specifier
    assert breaking not in DECLARED[name].specifier

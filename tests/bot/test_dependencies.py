"""The tests' own packages are installed here, and must not hide that the product needs one."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]


def plain(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_the_product_imports_nothing_that_only_development_installs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = project["project"]["optional-dependencies"].values()
    declared = {plain(each) for group in (project["project"]["dependencies"], *extras) for each in group}
    for_development = set(map(plain, project["dependency-groups"]["dev"])) - declared
    sources = "\n".join(path.read_text() for top in ("agent", "bot") for path in (ROOT / top).rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) (\w+)", sources, re.M)) - sys.stdlib_module_names
    providers = packages_distributions()
    needed = {plain(name) for module in imported for name in providers.get(module, ())}
    assert "httpx" in needed and not needed & for_development

"""Hashes the source files of users' modules and installed packages, without importing them."""

import ast
import contextlib
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from regretlab.core.modules import is_user_module
from regretlab.core.sources import compute_source_digest


class SourceFiles:
    """A set of the user's files that is closed under their import statements."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}
        self._has_files: dict[str, bool] = {}  # by module name

    def get_digests(self) -> list[str]:
        """Return the sorted digests of the files' contents, which do not depend on their paths."""
        return sorted(self._digests.values())

    def add_file(self, path: str, package: str | None) -> None:
        """Add a file, whose relative imports start at `package`. A missing file is skipped."""
        if path in self._digests or not Path(path).is_file():
            return
        source = Path(path).read_bytes()
        self._digests[path] = hashlib.sha256(source).hexdigest()
        for name in _list_imports(source) if path.endswith(".py") else ():
            with contextlib.suppress(ImportError):  # a relative import outside a package
                self.add_module(importlib.util.resolve_name(name, package))

    def add_module(self, name: str, members: Iterable[str] = ()) -> None:
        """Add the user's files, if any, that `from name import members` would run."""
        if name not in self._has_files:
            files = list(_find_user_files(name))
            self._has_files[name] = bool(files)
            for path, package in files:
                if path:
                    self.add_file(path, package)
        for member in members if self._has_files[name] else ():
            self.add_module(f"{name}.{member}")


def compute_library_digest(module_name: str) -> str:
    """Hash an installed module's package, or a built-in module and its imports."""
    package = module_name.partition(".")[0]
    if package == "regretlab":
        return compute_source_digest(module_name)
    return _compute_package_digest(package)


@cache
def _compute_package_digest(package: str) -> str:
    if package in sys.stdlib_module_names or package.startswith("_cython"):
        return ""
    module = vars(sys.modules[package])
    files = [f for directory in module.get("__path__", ()) for f in Path(directory).rglob("*.py")]
    sources = [path.read_bytes() for path in sorted(files) or [Path(module["__file__"])]]
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


@lru_cache
def _list_imports(source: bytes) -> list[str]:
    """Return the module names in every import statement. `from a import b` gives `a.b`."""
    names: list[str] = []
    with contextlib.suppress(SyntaxError):  # the file was edited after its import
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                prefix = "." * node.level + (f"{node.module}." if node.module else "")
                names += [prefix + alias.name for alias in node.names]
    return names


def _find_user_files(name: str) -> Iterator[tuple[str | None, str]]:
    """Yield (path, package) for each user's module in a dotted name. A namespace has no path."""
    prefix, *parts = name.split(".")
    try:
        spec = importlib.util.find_spec(prefix)
    except ValueError:  # a module without a spec, such as __main__
        return
    if spec is None or prefix == "__main__":
        return
    stub = ModuleType(prefix)
    vars(stub).update(
        __file__=spec.origin if spec.has_location else None,
        __path__=spec.submodule_search_locations or (),
    )
    if not is_user_module(stub):
        return
    while spec:
        directories = list(spec.submodule_search_locations or ())
        yield spec.origin, prefix if directories else prefix.rpartition(".")[0]
        if not parts:
            return
        prefix += f".{parts[0]}"
        spec = PathFinder.find_spec(parts.pop(0), directories)

"""Digests of the package's source, which identify the code that a process is executing."""

import hashlib
import re
from functools import cache
from pathlib import Path

import regretlab

_ROOT = Path(__file__).parents[1]
_IMPORT = re.compile(r"^\s*from (regretlab[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def _find_module_paths() -> dict[str, Path]:
    paths = {}
    for directory, subdirectories, names in _ROOT.walk(follow_symlinks=True):
        subdirectories[:] = [name for name in subdirectories if name != "__pycache__"]
        package = ".".join(directory.relative_to(_ROOT.parent).parts)
        for name in (name for name in names if name.endswith(".py")):
            paths[f"{package}.{name[:-3]}".removesuffix(".__init__")] = directory / name
    return paths


def _read_source(path: Path | None) -> str:
    return path.read_text("utf-8", "replace") if path and path.is_file() else ""


_SOURCES_AT_IMPORT = {name: _read_source(path) for name, path in _find_module_paths().items()}


@cache
def compute_source_digest(module: str, exclude: str | None = None) -> str:
    """Hash the package's version, `module`, and the built-in modules that it imports transitively.

    A file edited since the package was imported may be executing in either version, so both are
    hashed. Results that such a process stores then match neither the old nor the new code.
    The module `exclude` is not hashed, and its imports are not followed.
    """
    paths, queue = _find_module_paths(), [module]
    digest = hashlib.sha256(regretlab.__version__.encode())
    for name in queue:  # breadth-first search: the loop appends to `queue`
        versions = dict.fromkeys([_SOURCES_AT_IMPORT.get(name, ""), _read_source(paths.get(name))])
        digest.update(repr([name, *versions]).encode())
        for parent, members in _IMPORT.findall("\n".join(versions)):
            for imported in (parent, *(f"{parent}.{m}" for m in re.findall(r"\w+", members))):
                if imported in paths and imported not in queue and imported != exclude:
                    queue.append(imported)
    return digest.hexdigest()

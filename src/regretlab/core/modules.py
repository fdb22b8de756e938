"""Classifies modules as built-in (regretlab's), the user's, or a library's."""

import os
import site
import sys
import sysconfig
from functools import cache
from types import ModuleType
from typing import Any


def is_built_in_module(module_name: str) -> bool:
    """Return whether the module is part of regretlab."""
    return module_name.startswith("regretlab.")


def get_imported_classes(module_name: str, *class_names: str) -> Any:
    """Return a tuple for `isinstance`. It is empty if the module has not been imported."""
    module = sys.modules.get(module_name)
    return tuple(getattr(module, name) for name in class_names if hasattr(module, name))


def is_user_module(module: ModuleType | None) -> bool:
    """Return whether `module` is outside regretlab, the standard library and installed packages."""
    top_level = getattr(module, "__name__", "__main__").partition(".")[0]
    if top_level in ("__main__", "regretlab"):
        return top_level == "__main__"
    package = vars(sys.modules.get(top_level, module))
    if path := package.get("__file__") or next(iter(package.get("__path__", ())), None):
        return not path.startswith(_get_library_directories())
    return top_level not in sys.stdlib_module_names and not top_level.startswith("_cython")


@cache
def _get_library_directories() -> tuple[str, ...]:
    paths = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), *site.getsitepackages()]
    return tuple(path + os.sep for path in (*paths, site.getusersitepackages()))

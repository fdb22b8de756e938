"""The disk cache, tested with subprocesses that import an editable copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import regretlab

CALLER = "from regretlab.core.jit import kernel\nfrom regretlab.callee import inner\n"
CALLER += "@kernel\ndef outer(x):\n    return inner(x) + 1\n"
CALLEE = "import os\nfrom regretlab.core.jit import kernel\nSHIFT = int(os.getenv('SHIFT', 0))\n"
CALLEE += "@kernel\ndef inner(x):\n    return x * {} + SHIFT\n"
SCRIPT = "import logging; logging.basicConfig(level='INFO')\n"
SCRIPT += "from regretlab.caller import outer\n{}\nprint(outer(10))"


@pytest.fixture
def package(tmp_path):
    shutil.copytree(Path(regretlab.__file__).parent / "core", tmp_path / "regretlab/core")
    for name, text in {"__init__": "", "caller": CALLER, "callee": CALLEE.format(2)}.items():
        (tmp_path / f"regretlab/{name}.py").write_text(text)
    return tmp_path


def start_process(package, cache="cache", after_import=""):
    env = os.environ | {"REGRETLAB_CACHE_DIR": str(package / cache), "PYTHONPATH": str(package)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    script = SCRIPT.format(after_import)
    return subprocess.Popen([sys.executable, "-B", "-c", script], env=env, cwd=package, **pipes)


def wait_for_result(process):
    """Return the printed result, and whether the process compiled a kernel."""
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return int(stdout), "Compiling" in stderr


def test_processes_share_the_cache_and_an_edited_callee_invalidates_it(package):
    assert [wait_for_result(p)[0] for p in [start_process(package), start_process(package)]] == [
        21,
        21,
    ]
    assert wait_for_result(start_process(package)) == (21, False)
    (package / "regretlab/callee.py").write_text(CALLEE.format(3))
    assert wait_for_result(start_process(package)) == (31, True)


def test_the_cache_key_includes_global_constants(package, monkeypatch):
    assert wait_for_result(start_process(package)) == (21, True)
    monkeypatch.setenv("SHIFT", "100")
    assert wait_for_result(start_process(package)) == (121, True)


def test_a_callee_edited_after_import_is_cached_under_the_imported_code(package):
    edit = f"open('regretlab/callee.py', 'w').write({CALLEE.format(3)!r})"
    assert wait_for_result(start_process(package, after_import=edit)) == (21, True)
    assert wait_for_result(start_process(package)) == (31, True)


def test_a_compiler_module_edited_after_import_is_cached_under_the_imported_code(package):
    callee = "from regretlab.core.jit import kernel\nfrom regretlab.core.lanes import maximum\n"
    callee += "@kernel\ndef inner(x):\n    return int(maximum(x, 5))\n"
    (package / "regretlab/callee.py").write_text(callee)
    edit = "import pathlib, regretlab.core.compiler.simd as simd\n"
    edit += "file = pathlib.Path(simd.__file__)\n"
    edit += """file.write_text(file.read_text().replace('extremum, ">"', 'extremum, "<"'))"""
    assert wait_for_result(start_process(package, after_import=edit)) == (11, True)
    assert wait_for_result(start_process(package)) == (6, True)


def test_a_corrupt_cache_file_is_replaced(package):
    wait_for_result(start_process(package))
    (file,) = (package / "cache").iterdir()
    content = bytearray(file.read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    file.write_bytes(content)
    assert wait_for_result(start_process(package)) == (21, True)
    assert wait_for_result(start_process(package)) == (21, False)


def test_kernels_compile_without_a_writable_cache_directory(package):
    assert wait_for_result(start_process(package, cache="regretlab/caller.py/under-a-file")) == (
        21,
        True,
    )

"""Source digests, tested by editing a copy of the package between stored tournaments."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import regretlab

SCRIPT = """
import pathlib, sys
import regretlab as rl
import regretlab.arena

for name in sys.argv[1:]:
    with (pathlib.Path(rl.__file__).parent / name).open("a") as file:
        file.write("# edited\\n")
results = rl.tournament("chicken", "uniform", rounds=10, runs=4, workers=1, out="out")
print(results.played, results.played_by_kind["attack"])
"""


def test_a_stored_match_is_keyed_on_the_code_that_was_imported(tmp_path):
    copy = tmp_path / "regretlab"
    shutil.copytree(Path(regretlab.__file__).parent, copy)

    def count_played(*edited_after_import):
        command = [sys.executable, "-c", SCRIPT, *edited_after_import]
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    def append_comment(name):
        with (copy / name).open("a") as file:
            file.write("# edited\n")

    assert count_played() == ["1", "2"]
    append_comment("agents/learners/bandits.py")
    append_comment("arena/attack/__init__.py")
    assert count_played() == ["0", "2"]
    assert count_played("engine/result_collector.py") == ["1", "2"]  # executes the old code
    assert count_played() == ["1", "2"]  # the new code does not reuse those matches

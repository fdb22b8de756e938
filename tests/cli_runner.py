"""Runs the `regretlab` command in the test's process."""

import json
import shlex

from click.testing import CliRunner

from regretlab.cli import main


def run_cli(command_line, *arguments, stdin=None, charset="utf-8"):
    """`command_line` is split as by a shell. Each of `arguments` is passed as one argument."""
    arguments = [*shlex.split(command_line), *map(str, arguments)]
    return CliRunner(charset).invoke(main, arguments, input=stdin, catch_exceptions=False)


def run_cli_json(command_line, *arguments, stdin=None):
    result = run_cli(command_line, *arguments, "--json", stdin=stdin)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)

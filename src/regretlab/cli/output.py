"""Terminal output that the commands share: escaped text, progress bars and call estimates."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any

import click

from regretlab.core.text import escape_unprintable
from regretlab.reports.terminal import print_json


def print_escaped(*lines: object, err: bool = False) -> None:
    """Print lines that may contain a user's text, with control characters escaped."""
    click.echo("\n".join(map(escape_unprintable, lines)), err=err)


@contextmanager
def show_progress_bar(title: str, hidden: bool = False) -> Iterator[Callable[[float], None]]:
    """Yield a thread-safe function that advances the bar by a fraction of the work.

    The bar is drawn only on a terminal. Whatever a user's agent prints goes to standard error.
    """
    if hidden or not sys.stderr.isatty():
        with redirect_stdout(sys.stderr):
            yield lambda fraction: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:  # it redirects stdout
        yield partial(bar.advance, bar.add_task(escape(title), total=1))


def run_with_progress[Result](
    title: str,
    function: Callable[..., Result],
    *args: Any,
    dry_run: bool,
    as_json: bool,
    hide_progress: bool = False,
    **kwargs: Any,
) -> Result:
    """Call `function` under a progress bar. With `dry_run`, print its call estimate and exit."""
    from regretlab.arena.command import format_option
    from regretlab.engine.python_agents.call_limit import CallLimitError, estimate_calls

    with show_progress_bar(title, hidden=hide_progress or dry_run) as advance:
        if not dry_run:
            try:
                return function(*args, progress=advance, **kwargs)
            except CallLimitError as error:
                raise ValueError(error.estimate.format_summary(format_option, " ")) from None
        estimate = estimate_calls(function, *args, **kwargs)
    if as_json:
        print_json({"total": estimate.total, "fits": estimate.fits} | vars(estimate))
    else:
        print_escaped(*estimate.format_summary(format_option, " ").splitlines())
    raise click.exceptions.Exit

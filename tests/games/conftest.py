import pytest

from regretlab.games import load


@pytest.fixture(scope="session")
def write_table(tmp_path_factory):
    """A function that writes text, in which " / " ends a line, and returns the file's path."""
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def write_text(text):
        path.write_text(text.replace(" / ", "\n"), encoding="utf-8")
        return path

    return write_text


@pytest.fixture(scope="session")
def load_table(write_table):
    """A function that loads the game in such a text."""
    return lambda text, **settings: load(write_table(text), **settings)

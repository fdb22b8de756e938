"""The manual and the examples."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

import regretlab as rl
from regretlab.cli import main

ROOT = Path(__file__).parents[1]
EXTRAS_BY_PAGE = {
    "dilemma-tournament": "axelrod",
    "environments": "pettingzoo",
    "roshambo": "pyspiel",
}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# train_ppo.py needs Stable-Baselines3, which is not a test dependency.
EXAMPLES = sorted(set(ROOT.glob("examples/*.py")) - {ROOT / "examples/train_ppo.py"})


@pytest.fixture(autouse=True)
def no_open_figure():
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_examples_run_and_its_links_resolve(page, tmp_path, monkeypatch):
    """A block that starts with `# name.py` or `# name.csv` is saved as that file."""
    if page.stem in EXTRAS_BY_PAGE:
        pytest.importorskip(EXTRAS_BY_PAGE[page.stem])
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(), {"__name__": "manual"}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if saved := re.match(r"# (\w+\.(?:py|csv|toml))\n", block):
            Path(saved[1]).write_text(block)
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        for line in block.replace("\\\n", " ").splitlines() if language == "sh" else ():
            if line.startswith("regretlab "):
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, f"{line}\n{result.output}"
    for link in re.findall(r"\]\((?!https?:)([\w./-]+)", text):
        assert (page.parent / link).exists(), link


def test_the_manual_names_every_agent_and_game():
    manual = "".join(page.read_text() for page in PAGES)
    for name in [*rl.agents.registry(), *rl.games.catalogue()]:
        assert f"`{name}" in manual


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert "regret" in capsys.readouterr().out

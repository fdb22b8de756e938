import json

import pytest
from click.testing import CliRunner

from regretlab.cli import main


def run_experiment(*arguments):
    return CliRunner().invoke(main, ["experiment", *map(str, arguments)])


def run_as_json(*arguments):
    result = run_experiment(*arguments, "--json")
    assert result.exit_code == 0, result.output
    data = json.loads(result.stdout)
    return data, {row["method"]: row for row in data["results"]}


@pytest.mark.parametrize(
    ("arguments", "method"),
    [
        ("sensors --rounds 1 --runs 1", "private-dbocg"),
        ("classify synthetic --size 4 --rounds 2 --nodes 1", "docg"),
        ("tracking --rounds 1", "lazy"),
        ("routing --rounds 1 --size 2", "ocg"),
    ],
)
def test_minimal_experiments_print_and_plot(tmp_path, arguments, method):
    result = run_experiment(*arguments.split(), "--plot", tmp_path / "plot.svg")
    assert result.exit_code == 0, result.output
    assert method in result.stdout
    assert method in (tmp_path / "plot.svg").read_text()


def test_every_method_exceeds_85_percent_accuracy_on_digits():
    _, rows = run_as_json("classify", "--rounds", 150)
    assert list(rows) == ["docg", "dogd", "doda"]
    assert all(row["accuracy"] > 0.85 and row["messages"] == 150 * 16 for row in rows.values())


def test_constant_step_size_has_the_lowest_dynamic_regret():
    _, rows = run_as_json("tracking", "--rounds", 500)
    fixed = rows.pop("greedy, fixed step")
    assert fixed["regret"] < 0 < fixed["dynamic_regret"] < fixed["dynamic_bound"]
    assert all(fixed["dynamic_regret"] < row["dynamic_regret"] for row in rows.values())


def test_routing_regret_rate_is_below_five_percent():
    data, rows = run_as_json("routing", "--rounds", 300, "--size", 3)
    best = data["settings"]["best_mean_loss"]
    for row in rows.values():
        assert row["mean_loss"] - row["regret_rate"] == pytest.approx(best)
        assert row["regret_rate"] < 0.05 * best


def test_expert_names_are_not_interpreted_as_markup(tmp_path):
    table = tmp_path / "losses.csv"
    table.write_text("day;[b]$\\x$;_other\n" + "".join(f"d{i};0,25;1\n" for i in range(40)))
    data, rows = run_as_json("experts", table, "--plot", tmp_path / "plot.png")
    assert data["settings"]["best_expert"] == rows["greedy"]["favourite"] == "[b]$\\x$"
    assert rows["greedy"]["regret"] == pytest.approx(0.375)  # 0.5 × 0.75, in round 1 only
    assert "[b]$\\x$" in run_experiment("experts", table).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sensors --runs 1e12", "1,000,000"),
        ("sensors --epsilon 0", "epsilon must be positive"),
        ("sensors --rounds 0", "at least 1"),
        ("tracking --rounds 1e11", "use fewer rounds"),
        ("routing --rounds 1e11", "use fewer rounds"),
        ("classify digit", "did you mean 'digits'"),
        ("classify --graph rign", "did you mean 'ring'"),
        ("classify --batch 1e9", "use a smaller batch"),
        ("classify synthetic --size 1e6", "use a smaller size"),
        ("experts missing.csv", "missing.csv"),
    ],
)
def test_invalid_options_exit_with_an_error_message(arguments, message):
    result = run_experiment(*arguments.split())
    assert result.exit_code == 1
    assert message in result.stderr


def test_rewards_are_negated_losses(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("poor,rich\n" + "0.25,1\n" * 40)
    data, rows = run_as_json("experts", table, "--rewards", "--plot", tmp_path / "plot.png")
    assert data["settings"]["best_expert"] == rows["greedy"]["favourite"] == "rich"
    assert rows["greedy"]["regret"] == pytest.approx(0.375)
    assert rows["greedy"]["mean_reward"] == pytest.approx(1 - 0.375 / 40)
    assert "read as rewards" in data["notes"][-1]
    assert "is poor" in (text := run_experiment("experts", table).stdout) and "--rewards" in text


def test_round_number_column_is_an_index_or_an_error(tmp_path):
    table = tmp_path / "losses.csv"
    for text in ("Round,a,b\n1,0,1\n2,0,1\n3,0,1\n", "1,0,1\n2,0,1\n3,0,1\n"):
        table.write_text(text)
        assert "--no-index" in run_experiment("experts", table).stderr
    table.write_text("a,b,t\n0,1,1\n0,1,2\n0,1,3\n")
    assert run_as_json("experts", table, "--no-index")[0]["settings"]["experts"] == ["a", "b", "t"]
    assert "'t' increases by 1" in run_experiment("experts", table).stderr
    table.write_text("Round,a,b\n" + "".join(f"{t},0,1\n" for t in range(1, 6)))
    assert run_as_json("experts", table)[0]["settings"]["experts"] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "axis"),
    [("7,30,90\n.9,.5,.1\n.8,.4,.2\n", "row"), ("0,.9,.1\n2,.5,.2\n4,.1,.3\n", "column")],
)
def test_ambiguous_numeric_labels_are_rejected(tmp_path, text, axis):
    (table := tmp_path / "losses.csv").write_text(text)
    assert f"first {axis} is distinct integers" in run_experiment("experts", table).stderr
    table.write_text("1,0,2\n.9,1.5,.1\n")
    assert run_as_json("experts", table)[0]["settings"]["rounds"] == 2


@pytest.mark.parametrize("epsilon", ["1e+06", "1e-08"])
def test_sensors_error_quotes_the_nominal_epsilon(epsilon):
    assert f"got {epsilon}, which gives" in run_experiment("sensors", "--epsilon", epsilon).stderr

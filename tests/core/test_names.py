from typing import TYPE_CHECKING

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regretlab.core.names import call_factory, format_name, parse_name

if TYPE_CHECKING:
    from decimal import Decimal

words = st.sampled_from(["ring", "tit-for-tat", "2-2-1", "data/a.csv", "é"])
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | words
values = scalars | st.lists(scalars | st.lists(scalars, max_size=3), max_size=3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("giga", {}),
        (" giga : ", {}),
        ("giga:eta=1e-3, step-size = 3/4", {"eta": 0.001, "step_size": 0.75}),
        ("giga:start=1,0,0,lazy=True", {"start": [1, 0, 0], "lazy": True}),
        ("giga:table=[[1 0];[0 1]],x=[2]", {"table": [[1, 0], [0, 1]], "x": [2]}),
        ("giga:eta=1/0", {"eta": "1/0"}),
    ],
)
def test_parse_name_converts_values(text, expected):
    assert parse_name(text) == ("giga", expected)


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(["eta", "start", "x_1"]), values))
def test_formatting_is_the_inverse_of_parsing(expected):
    assert parse_name(format_name("giga", expected)) == ("giga", expected)


@pytest.mark.parametrize("text", ["Bob's game", "don't, ever", "'tis'", 'a "b" c', "wave 2, n=40"])
def test_strings_with_quotes_or_an_equals_sign_round_trip(text):
    expected = {"sheet": text, "index": True}
    assert parse_name(format_name("games.xlsx", expected)) == ("games.xlsx", expected)


@settings(max_examples=500)
@given(st.text("ae=,:[]01./-_; \n²", max_size=20) | st.text(max_size=10))
def test_any_text_is_parsed_or_quoted_in_the_error(suffix):
    text = f"giga:a={suffix}"
    try:
        parsed = parse_name(text)
    except ValueError as error:
        assert repr(text) in str(error)
    else:
        assert parsed[0] == "giga" and "a" in parsed[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("giga:0.5", "key=value"),
        ("giga:eta=", "key=value"),
        ("giga:eta=,", "key=value"),
        ("giga:eta=1;decay=0", "commas"),
        ("giga:eta=1 decay=0", "commas"),
        ("giga:eta=1,eta=2", "twice"),
        ("giga:start=[1,0", r"start must have balanced brackets, not '\[1,0'"),
        ("giga:start=1]", r"start must have balanced brackets, not '1\]'"),
        ("giga:start=1][2", "balanced brackets"),
        ("giga:start=" + "[" * 5000, "start must nest at most 4 lists"),
    ],
)
def test_malformed_settings_raise_value_error(text, message):
    with pytest.raises(ValueError, match=message):
        parse_name(text)


def test_unknown_and_missing_settings_are_named_in_the_error():
    def make_team(nodes, graph="ring"):
        return nodes, graph

    assert call_factory(make_team, "team", {"nodes": 3}) == (3, "ring")
    with pytest.raises(ValueError, match="did you mean 'nodes'"):
        call_factory(make_team, "team", {"node": 3})
    with pytest.raises(ValueError, match=r"missing.*nodes"):
        call_factory(make_team, "team", {})


def test_a_factory_may_have_annotations_imported_under_type_checking():
    def make_team(nodes: Decimal) -> Decimal:
        return nodes

    assert call_factory(make_team, "team", {"nodes": 3}) == 3

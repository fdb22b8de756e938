"""Detection of labels, titles and pairs in tables. " / " ends a line."""

import pytest

from regretlab.games import read_table


@pytest.mark.parametrize(
    ("text", "rows", "columns"),
    [
        (",30,20 / 30,5,6 / 20,7,8", "30 20", "30 20"),
        (",10%,20% / 10%,5,6 / 20%,7,8", "10% 20%", "10% 20%"),
        (",,Player 2, / ,,L,R / Player 1,U,5,6 / ,D,7,8", "U D", "L R"),
        (",,Bob,Bob / ,,L,R / Ann,U,5,6 / Ann,D,7,8", "U D", "L R"),
        (",,Bob / Ann,,L,R / ,U,5,6 / ,D,7,8", "U D", "L R"),
        (",,Bob / ,,1,2 / Ann,1,5,6 / ,2,7,8", "1 2", "1 2"),
        (",Bob, / ,1,2 / 1,5,6 / 2,7,8", "1 2", "1 2"),
        ("Game, first, draft / ,L,R / U,5,6 / D,7,8", "U D", "L R"),
        (",Min,Max / Min,5,6 / Max,7,8", "Min Max", "Min Max"),
    ],
)
def test_labels_are_not_values(write_table, text, rows, columns):
    for pairs in (False, True):
        values, *labels = read_table(write_table(text), pairs)
        assert (values.tolist(), labels) == ([[5, 6], [7, 8]], [rows.split(), columns.split()])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Cooperate,Defect / 3,0 / 5,1", [[3, 0], [5, 1]]),
        ("buy,hold,sell / -1,0,2 / 4,0,1", [[-1, 0, 2], [4, 0, 1]]),
        ("1,2 /  / 3,4 / 5,6", [[1, 2], [3, 4], [5, 6]]),
        ("a,b,c / 1,5,6 / 2,7,8", [[1, 5, 6], [2, 7, 8]]),
        ("s1,1,2,3 / s2,4,5,9", [[1, 2, 3], [4, 5, 9]]),
        ("0,3333333333;1,6666666667", [[0.3333333333, 1.6666666667]]),
        ("U,1,2 / D,3,4", [[1, 2], [3, 4]]),
        (",a,b / x,1,2 / y,3,4 / Total,0,7", [[1, 2], [3, 4], [0, 7]]),
        ("round,b,c / 2,5,6 / 1,7,8 / 3,1,1", [[2, 5, 6], [1, 7, 8], [3, 1, 1]]),
        ("a\tb,1,2 / c,3,4", [[1, 2], [3, 4]]),
        ("[[1,-1],[-1,1]]", [[1, -1], [-1, 1]]),
        ("[ /   [1, -1], /   [-1, 1], / ] / ", [[1, -1], [-1, 1]]),
        ("[[ 1. -1.] /  [-1.  1.]]", [[1, -1], [-1, 1]]),
        ("[1 -1; -1 1]", [[1, -1], [-1, 1]]),
        ("2 2 /  / 1 -1 / -1 1", [[1, -1], [-1, 1]]),
        ("2 2 / 1 -1 / -1 1", [[2, 2], [1, -1], [-1, 1]]),
        ("1 1/2,2 / 3,-2 1/4", [[1.5, 2], [3, -2.25]]),
        ("1/2,1/4 / 3/4,3/2", [[0.5, 0.25], [0.75, 1.5]]),
        ("1/4,2/4 / 3/4,4/4", [[0.25, 0.5], [0.75, 1]]),
        ("1,5;2,5 / 0,5;1", [[1.5, 2.5], [0.5, 1]]),
    ],
)
def test_matrix_notations_are_parsed(write_table, text, values):
    assert read_table(write_table(text), pairs=True).values.tolist() == values


@pytest.mark.parametrize(
    "text",
    [
        ",C,D / C,3,3,0,5 / D,5,0,1,1",
        "Dilemma / ,C,D /  / C,3,3,0,5 / D,5,0,1,1",
        ",C,,D, / C,3,3,0,5 / D,5,0,1,1",
        ";C;C;D;D / C;3;3;0;5 / D;5;0;1;1",
        "move,C,D / C,3,3,0,5 / D,5,0,1,1",
        ',,Bob, / ,,C,D / Ann,C,"3,3","0,5" / ,D,"5,0","1,1"',
        "2 2 /  / 3 0 / 5 1 /  / 3 5 / 0 1",
        "[[(3, 3), (0, 5)], [(5, 0), (1, 1)]]",
    ],
)
def test_pair_layouts_are_parsed(write_table, text):
    assert read_table(write_table(text), pairs=True).values.tolist() == [
        [[3, 3], [0, 5]],
        [[5, 0], [1, 1]],
    ]


MATRIX, DILEMMA = [[[5, 6], [7, 8]], [[-5, -6], [-7, -8]]], [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]


@pytest.mark.parametrize(
    ("text", "setting", "value", "payoffs"),
    [
        ("bid,L,R / 1,5,6 / 2,7,8", "index", True, MATRIX),
        ("price,Low,High / 20,5,6 / 10,7,8", "index", True, MATRIX),
        ("Zeit (s);a;b / 0,5;5;6 / 1,5;7;8", "index", True, MATRIX),
        ("0,5,6 / 1,7,8", "index", True, MATRIX),
        ("L,R / 10,5,6 / 20,7,8", "index", True, MATRIX),
        ("Firm,10,20 / Low,5,6 / High,7,8", "header", True, MATRIX),
        ("0,1 / 5,6 / 7,8", "header", True, MATRIX),
        (",L,R / U,5,6 / D,7,8 / Summe,12,14", "totals", "row", MATRIX),
        (",L,R / U,5,6 / D,7,8 / ø,6,7", "totals", "row", MATRIX),
        (",L,R,worst / U,5,6,5 / D,7,8,7", "totals", "column", MATRIX),
        (",a,b,all / a,5,6,11 / b,7,8,15 / all,12,14,26", "totals", "both", MATRIX),
        ("3,3;0,5 / 5,0;1,1", "layout", "pairs", DILEMMA),
        ("C,D / 3,3,0,5 / 5,0,1,1", "layout", "pairs", DILEMMA),
        ("C D / C 3 3 0 5 / D 5 0 1 1", "layout", "pairs", DILEMMA),
        ("5/-5,6/-6 / 7/-7,8/-8", "layout", "pairs", MATRIX),
        ("3,0 / 5,1 /  / 3,5 / 0,1", "layout", "stacked", DILEMMA),
        (",C,D / C,3,0 / D,5,1 / C,3,5 / D,0,1", "layout", "stacked", DILEMMA),
        ("0,0,3,3 / 1,0,5,0 / 0,1,0,5 / 1,1,1,1", "layout", "long", DILEMMA),
    ],
)
def test_ambiguity_error_names_the_resolving_setting(load_table, text, setting, value, payoffs):
    with pytest.raises(ValueError, match=f"{setting}={value!r}"):
        load_table(text)
    assert load_table(text, **{setting: value}).payoffs.tolist() == payoffs


@pytest.mark.parametrize(
    ("text", "settings", "shape"),
    [
        ("L,M,R / 1,5,6 / 2,7,8 / 3,1,1", {"index": False}, (3, 3)),
        ("0,1,2 / 1,0,1 / 2,1,0", {"header": False, "index": False}, (3, 3)),
        ("U,1,2 / M,3,4 / D,9,6", {"header": False}, (3, 2)),
        (",L,R / U,5,6 / D,7,8 / both,12,14", {"totals": "neither"}, (3, 2)),
        ("3,3;0,5 / 5,0;1,1", {"decimal": ","}, (2, 2)),
        ("1,1,3,3 / 2,1,5,0 / 1,2,0,5 / 2,2,1,1", {"layout": "matrix"}, (4, 4)),
    ],
)
def test_setting_selects_the_alternative_interpretation(load_table, text, settings, shape):
    with pytest.raises(ValueError, match="; give "):
        load_table(text)
    game = load_table(text, **settings)
    assert game.shape == shape and game.constant_sum


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",5,1 / 2,5,6 / 9,7,8 / 3,1,1", "column 1 is empty.*header=True.*index=True"),
        (',C,D / C,"3,3","0,5" / D,"5,0",1', "may be a pair"),
        ("3,3;0,5 / 5,0;1", "may be a pair"),
        ('"0,25","0,75" / "0,6","0,4"', "may be a pair"),
        ("1 1/2,2 1/2 / 3 1/4,1 1/2", "may be a pair"),
        (",C,D / C,3,3,0,5 / D,5,0,1", "row 3 has 4 cells"),
        (",C,,D, / ,A,B,A,B / C,3,3,0,5 / D,5,0,1,1", "row 2, column 2 is 'A'"),
        (",L,R / U,1k,2k / M,3,4 / D,1,2", "row 2, column 2 is '1k'"),
        ("L R / U 1k 2k / M 3 4 / D 1 2", "row 2, column 2 is '1k'"),
        ("L,R / x,y / 3,4 / 1,2", "row 2, column 1 is 'x'"),
        (",L,R / U,, / M,3,4 / D,1,2", "row 2, column 2 is empty"),
        ('"(1,000)","(2,000)" / "(3,500)","(1,000)"', "not a pair"),
        ("2 2 /  / 3 0 / 5 1 /  / 3 5", "may give a size, 2×2"),
        ("[[[3,3],[0,5]],[[5,0],[1,1]]]", "three deep"),
        (",a,b,c / a,,5,1 / b,3,,6 / c,6,4,", "diagonal is blank.*from 7 to 10"),
        (",x,y / a,,0.7 / b,0.3,", "row 2, column 3 is|row 2, column 2 is empty"),
    ],
)
def test_invalid_table_error_identifies_the_cause(load_table, text, message):
    with pytest.raises(ValueError, match=message):
        load_table(text)


@pytest.mark.parametrize(
    "text",
    [
        ",0.7,0.4 / 0.3,,0.6 / 0.6,0.4,",
        "a,b,c / -,0.7,0.4 / 0.3,-,0.6 / 0.6,0.4,-",
        ",0,1,2 / 0,,0.7,0.4 / 1,0.3,,0.6 / 2,0.6,0.4,",
        "vs;A;B;C / a;—;70%;40% / b;30%;—;60% / c;60%;40%;—",
        "a,b,0.7 / a,c,0.4 / b,a,0.3 / b,c,0.6 / c,a,0.6 / c,b,0.4",
    ],
)
def test_blank_diagonal_of_win_rates_is_one_half(load_table, text):
    assert load_table(text).payoffs[0].tolist() == [
        [0.5, 0.7, 0.4],
        [0.3, 0.5, 0.6],
        [0.6, 0.4, 0.5],
    ]


def test_the_diagonal_follows_the_labels_and_the_scale(load_table):
    assert load_table(",b,a / a,70,x / b,x,30").payoffs[0].tolist() == [[70, 50], [50, 30]]
    assert load_table(",a,b / a,,2 / b,-2,").payoffs[0].tolist() == [[0, 2], [-2, 0]]

"""Converts a table's cells to numbers, in the notation that fits the most cells."""

import math
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regretlab.core.checks import Floats
from regretlab.games.files.grid import Grid
from regretlab.games.files.layout import SAMPLE_SIZE
from regretlab.games.files.numbers import parse_number, parse_pair
from regretlab.games.files.read_settings import ReadSettings, make_ambiguity_error


def parse_cells(body: Grid, settings: ReadSettings) -> tuple[Floats, str]:
    """Return the values as [row, column, 1 or 2], with NaN for invalid cells, and their notation.

    The notation is "point" or "comma" for a decimal mark, or "pairs".
    """
    cells, shape = body.get_cells(), body.indices.shape
    marks = [settings.decimal] if settings.decimal else ["point", "comma"]
    if marks[0] == "point" and body.separator != ";":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()).to_numpy().reshape(*shape, 1), "point"
    if body.separator != ";" and not pc.any(pc.match_substring(cells, ",")).as_py():
        marks = marks[:1]
    notations = [*marks, "pairs"] if settings.layout in (None, "pairs") else marks
    parsed = _select_notations(cells, list(_select_notations(cells[:SAMPLE_SIZE], notations)))
    notation, texts = next(iter(parsed)), cells[:SAMPLE_SIZE].to_pylist()
    allows_pairs = notation != "pairs" and "pairs" in notations and settings.decimal != "comma"
    if allows_pairs and _can_be_pairs(texts, body.separator):
        # In a comma-separated file, a quoted "3,5" is a pair, unless every cell is like "0,5".
        is_quoted = body.separator == "," and list(parsed) == ["comma", "pairs"]
        if not settings.layout and not (is_quoted and parsed["pairs"][:, 0].any()):
            problem = f"cells such as {texts[0]!r:.40} may be a pair, (3, 5), or one decimal, 3.5"
            raise make_ambiguity_error(problem, "layout", "pairs", "matrix")
        return _convert_cells(cells, "pairs").reshape(*shape, -1), "pairs"
    if {"point", "comma"} <= set(parsed) and np.isfinite(parsed["point"]).all():
        differs = parsed["point"] != parsed["comma"]
        if differs.any():
            cell = body.describe_cell(*divmod(int(differs.argmax()), len(body.columns)))
            problem = f"{cell}, whose mark may separate thousands or decimals"
            raise make_ambiguity_error(problem, "decimal", *marks)
    return parsed[notation].reshape(*shape, -1), notation


def check_cells(body: Grid, invalid: NDArray[np.bool_], notation: str, hint: str = "") -> None:
    """Raise for an `invalid` cell, preferably off the diagonal. Edge cells append `hint`."""
    if invalid.any():
        cells = np.argwhere(invalid)
        i, j = cells[np.argmax(cells[:, 0] != cells[:, 1]) if invalid.diagonal().all() else 0]
        expected = "a pair of numbers such as (3, 5)" if notation == "pairs" else "a finite number"
        detail = f", not {expected}" if body.is_filled[i, j] else ""
        raise ValueError(f"{body.describe_cell(i, j)}{detail}{'' if i and j else hint}")


def _select_notations(cells: pa.Array, notations: list[str]) -> dict[str, Floats]:
    """The values in each of the `notations` that has the minimum count of invalid cells."""
    parsed = {notation: _convert_cells(cells, notation) for notation in notations}
    errors = {notation: np.isnan(parsed[notation]).any(axis=1).sum() for notation in notations}
    return {key: values for key, values in parsed.items() if errors[key] == min(errors.values())}


def _convert_cells(cells: pa.Array, notation: str) -> Floats:
    """[cell, 1 or 2]. Arrow converts plain decimals; Python reads each other distinct text once."""
    if notation != "pairs":
        plain = cells
        if notation == "comma":
            plain = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.float64()).to_numpy()[:, None]
    encoded, point = cells.dictionary_encode(), "," if notation == "comma" else "."
    texts = encoded.dictionary.to_pylist()
    values = [parse_pair(t) if notation == "pairs" else [parse_number(t, point)] for t in texts]
    return np.array(values)[encoded.indices.to_numpy()]


def _can_be_pairs(texts: list[str], separator: str) -> bool:
    """Whether numeric `texts` also parse as pairs, of which one may lack its second number."""
    if singles := [text for text in texts if math.isnan(parse_pair(text)[0])]:
        has_comma = any("," in text if separator == "," else text.endswith(",0") for text in texts)
        return has_comma and len(singles) == 1 < len(texts) - 1 and singles[0].lstrip("-").isdigit()
    ratios = [(int(m[1]), int(m[2])) for t in texts if (m := re.fullmatch(r"(-?\d+)/(-?\d+)", t))]
    proper = any(abs(a) < b for a, b in ratios) and all(math.gcd(a, b) == 1 < b for a, b in ratios)
    return not (proper or len({b for _, b in ratios}) == 1)

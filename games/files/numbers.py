"""Parses numbers in locale and spreadsheet notations."""

import math
import re

_ASCII_TRANSLATION = str.maketrans("−–－．\u00a0\u202f\u2009’", "---.   '", "$€£¥")
_NUMERIC_LIKE = re.compile(
    r"[-+(.' ]*\d[-+\d.,;/'eE%() ]*|[-+]?(?:nan|inf|infinity)|#?n/?a|#[a-z/0]+[!?]", re.I
)
_DATE = re.compile(r"\d+([-/.])\d\d?\1\d+(?: .*)?|\d{4}-\d\d|\d+(?:-\d+)+")
_DIGIT_GROUPS = {
    point: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+(?:[{point}]\d*)?")
    for point, group in [(".", ","), (",", ".")]
}
_MIXED_FRACTION = re.compile(r"([-+]?)(\d+) (\d+/\d+)")
_ELEMENT = r"[-+]?(?!0\d|\d{10})[\d.][-+\d./eE]*"
_PAIR = re.compile(rf"\(? *(?:([^;()]+);([^;()]+)|({_ELEMENT})(?: *[,/] *| +)({_ELEMENT})) *\)?")


def is_numeric_like(cell: str) -> bool:
    """Whether `cell` is a value, possibly an invalid one such as "NaN", instead of a label."""
    text = cell.translate(_ASCII_TRANSLATION).strip()
    return bool(_NUMERIC_LIKE.fullmatch(text)) and not _DATE.fullmatch(text)


def parse_float(text: str) -> float:
    """A decimal or a ratio such as 5/2. NaN if it is neither."""
    if "_" in text:  # Python would read 1_000
        return math.nan
    numerator, slash, denominator = text.partition("/")
    try:
        return int(numerator) / int(denominator) if slash else float(text)
    except ValueError, ArithmeticError:
        return math.nan


def parse_number(cell: str, point: str | None = None) -> float:
    """Parse 1,234.5, $3, 25% or 1 1/2, or return NaN. `point` defaults to any comma in `cell`."""
    text, point = cell.translate(_ASCII_TRANSLATION).strip(), point or ("," if "," in cell else ".")
    if text.endswith("%") and text.count("%") == 1:
        return parse_number(text[:-1], point) / 100
    if mixed := _MIXED_FRACTION.fullmatch(text):
        sign, fraction = -1 if mixed[1] == "-" else 1, parse_float(mixed[3])
        return sign * (float(mixed[2]) + fraction) if 0 < fraction < 1 else math.nan
    if _DIGIT_GROUPS[point].fullmatch(text):
        text = re.sub(rf"[^-\d{point}]", "", text)
    return math.nan if point == "," and "." in text else parse_float(text.replace(point, "."))


def parse_pair(cell: str) -> list[float]:
    """The two numbers in (3, 5), 3 5, 3/5 or (0,5; 2), or two NaNs."""
    match = _PAIR.fullmatch(cell.translate(_ASCII_TRANSLATION))
    return [parse_number(text) for text in match.groups() if text] if match else [math.nan] * 2

"""Formatting of names, counts and tables for display."""

import unicodedata

_SYMBOLS = {"−": "-", "–": "-", "×": "x", "≤": "<=", "≥": ">=", "±": "+-", "√": "sqrt", "…": "..."}


def escape_unprintable(text: object) -> str:
    """Escape control characters, so that a terminal does not interpret them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def align_columns(rows: list[list[str]]) -> list[str]:
    """Return one line per row, with each column right-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.rjust, row, widths, strict=False)) for row in rows]


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_match_size(rounds: int, runs: int) -> str:
    return f"{format_count(runs, 'run')} of {format_count(rounds, 'round')}"


def replace_with_ascii(error: UnicodeError) -> tuple[str, int]:
    r"""A codec error handler that names Greek letters, transliterates symbols and escapes the rest.

    >>> replace_with_ascii(UnicodeEncodeError("cp1252", "ε≤Δ猜", 0, 4, ""))
    ('epsilon<=Delta\\u731c', 4)
    """
    if not isinstance(error, UnicodeEncodeError):
        raise error
    return "".join(map(_to_ascii, error.object[error.start : error.end])), error.end


def _to_ascii(character: str) -> str:
    match unicodedata.name(character, "").replace("LAMDA", "LAMBDA").split():
        case ["GREEK", letter_case, "LETTER", letter]:
            return letter.lower() if letter_case == "SMALL" else letter.title()
    return _SYMBOLS.get(character) or ascii(character)[1:-1]

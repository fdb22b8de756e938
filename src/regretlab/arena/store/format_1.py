"""Converts a manifest of format 1, which regretlab 0.1.0 wrote, when it is loaded."""

from typing import Any

from regretlab.arena.specification import OPENING, PAIRING

_NOTE = (
    "These results are converted from format 1, which has no late payoffs or action shares. "
    "Self-play began from each agent's own initial strategy, which may have been an equilibrium."
)
_GUARANTEE_SCOPE = ". That holds for one run; the losses of all its runs add up"


def convert_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Return the keys of format 2, with `absent_kinds`, `absent_tables` and `notes`."""
    for entry in content["agents"]:
        guarantee = entry.get("guarantee")
        entry.update(sources=[], probes={}, guarantee=guarantee and guarantee + _GUARANTEE_SCOPE)
    return content | {
        **{"tremble": 0.0, "discount": 1.0, "alternate": False, "average": 0.0},
        **{"pairings": "all", "attack": False, "attack_budget": None, "policy_regret": False},
        **{"last": None, "concurrency": 1, "retries": 0},
        "ids": {PAIRING: content["id"]},
        "spellings": [],
        "absent_kinds": [OPENING],
        "absent_tables": ["actions"],
        "notes": [_NOTE],
    }

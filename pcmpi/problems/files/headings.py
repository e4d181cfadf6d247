"""What the headings of a table's columns mean."""

import re
from typing import NamedTuple

CAPACITY = (
    r"((max(imum)?|total|knapsack) )?capacity|max(imum)? weight|weight (limit|capacity)|budget"
)
_MEANINGS = {
    **{a: rf"{a}( ?(coord(inate)?|pos(ition)?))?|(coord(inate)?|pos(ition)?) {a}" for a in "xyz"},
    "latitude": "lat(itude)?",
    "longitude": "lng|lon(g|gitude)?",
    "profit": "profits?|values?|benefit|utility",
    "weight": "weights?|mass",
    "capacity": CAPACITY,
    "quantity": "quantity|qty|count|copies|stock",
}
_SECOND_CHOICES = {
    "x": "easting",
    "y": "northing",
    "profit": "price|score",
    "weight": "cost|size|volume",
}
"""These have their meaning only where no other column has it."""
NAMES = r"(\w+ )?name|city|town|place|stop|location|item|product|label"
IDENTIFIERS = r"(\w+ )?(id|no|nr|number)|node|index|"
UNSUPPORTED = {
    "cities": r"altitude|elevation|height|(ready|due|earliest|latest)( \w+)?|time window.*",
    "items": r"required|mandatory|must \w+|depends.*|conflicts?.*|amount|units|available|"
    r"(min|max)(imum)? (?!weight$|capacity$)\w+|(?!weight|max|total|knapsack)\w+ (limit|capacity)",
}
"""Columns that would change the answer, in ways that pcmpi does not model."""
_GRAMS = {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237}
_METRES = {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "ft": 0.3048, "mi": 1609.344}
_LITRES = {"ml": 1e-3, "l": 1}
_UNIT = re.compile(
    rf"\s*[(\[](.*)[)\]]\W*$|[_ ](?:in )?({'|'.join(_GRAMS | _METRES | _LITRES)})$", re.IGNORECASE
)


class Heading(NamedTuple):
    """``words`` are in lower case, without the unit or any punctuation."""

    text: str
    words: str
    unit: str

    @classmethod
    def of(cls, text: str) -> "Heading":
        unit = _UNIT.search(text)
        words = re.findall(r"[^\W_]+", text[: unit.start() if unit else None].lower())
        return cls(text, " ".join(words), (unit[1] or unit[2] or "").strip() if unit else "")

    def matches(self, pattern: str) -> bool:
        return re.fullmatch(pattern, self.words) is not None


def columns_by_meaning(headings: list[Heading]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for meaning, pattern in (*_MEANINGS.items(), *_SECOND_CHOICES.items()):
        if columns := [k for k, heading in enumerate(headings) if heading.matches(pattern)]:
            found.setdefault(meaning, columns)
    return found


def conversion(unit: str, target: str) -> float | None:
    """The factor from one unit to another, if it is known. No unit counts as the same one."""
    unit, target = (name.lower().replace("lbs", "lb") for name in (unit, target))
    if unit == target or not (unit and target):
        return 1.0
    tables = (sizes for sizes in (_GRAMS, _METRES, _LITRES) if {unit, target} <= sizes.keys())
    return next((sizes[unit] / sizes[target] for sizes in tables), None)

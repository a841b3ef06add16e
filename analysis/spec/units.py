"""Quantities with units, as people type them. Messages continue "<field> is <value>, ..."."""

import re
from collections.abc import Mapping
from decimal import Decimal

_QUANTITY = re.compile(r"([-+]?(?:\d{1,15}(?:[.,]\d{0,15})?|[.,]\d{1,15}))\s*([^\d\s.,]*)")
_THOUSANDS_OR_DECIMAL = re.compile(r"[1-9]\d{0,2},\d{3}")

_MILLISECONDS = {
    **dict.fromkeys(("us", "usec", "usecs", "µs", "μs"), Decimal("0.001")),
    **dict.fromkeys(("ms", "msec", "msecs"), Decimal(1)),
    **dict.fromkeys(("s", "sec", "secs"), Decimal(1000)),
    "min": Decimal(60_000),
    "h": Decimal(3_600_000),
    "d": Decimal(86_400_000),
}


def _quantity(value: object, units: Mapping[str, Decimal], usual_unit: str) -> Decimal:
    match = (
        _QUANTITY.fullmatch(str(value).strip()) if isinstance(value, str | int | float) else None
    )
    if not match:
        raise ValueError(f"but it must be a number with a unit, such as 2{usual_unit}")
    digits, unit = match[1], match[2].lower()
    if _THOUSANDS_OR_DECIMAL.fullmatch(digits):
        raise ValueError(
            f"which is ambiguous; write {digits.replace(',', '')}{unit} "
            f"or {digits.replace(',', '.')}{unit}"
        )
    number = Decimal(digits.replace(",", "."))
    if unit in units:
        return number * units[unit]
    if unit:
        raise ValueError(f"but {unit!r} is not a unit for it; write {digits}{usual_unit}")
    if number == 0:
        return number
    if usual_unit == "%" and 0 < number <= 1:
        raise ValueError(f"which is ambiguous; write {plain(number * 100)}% or {plain(number)}%")
    raise ValueError(f"but it needs a unit, such as {digits}{usual_unit}")


def plain(number: float | Decimal) -> str:
    """A number without exponent or trailing zeros."""
    return f"{number:.12f}".rstrip("0").rstrip(".")


def milliseconds(value: object, most: float) -> float:
    result = float(_quantity(value, _MILLISECONDS, "ms"))
    if not 0 <= result <= most:
        raise ValueError(f"but it must be between 0ms and {plain(most)}ms")
    return abs(result)


def seconds(value: object) -> float:
    """A bare number is seconds, as in strongswan.conf."""
    return float(_quantity(value, {**_MILLISECONDS, "": Decimal(1000)}, "s") / 1000)


def percent(value: object) -> float:
    result = float(_quantity(value, {"%": Decimal(1), "pct": Decimal(1)}, "%"))
    if not 0 <= result <= 100:
        raise ValueError("but it must be between 0% and 100%")
    return abs(result)

"""Quantities with units, as people type them. Messages continue "<field> is <value>, ..."."""

import re
from collections.abc import Mapping
from decimal import Decimal

MAX_DELAY_MS = 60_000

_QUANTITY = re.compile(
    r"([-+]?(?:\d{1,19}(?:[.,]\d{0,20})?|[.,]\d{1,20})(?:[eE][-+]?\d\d?)?)\s*([^\d\s.,]*)"
)
_THOUSANDS_OR_DECIMAL = re.compile(r"[1-9]\d{0,2},\d{3}")

_MILLISECONDS = {
    **dict.fromkeys(("us", "usec", "usecs", "µs", "μs"), Decimal("0.001")),
    **dict.fromkeys(("ms", "msec", "msecs"), Decimal(1)),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), Decimal(1000)),
    "min": Decimal(60_000),
    "h": Decimal(3_600_000),
    "d": Decimal(86_400_000),
}
_KBIT = {
    prefix + unit: Decimal(1000) ** power
    for power, prefix in enumerate(("", "k", "m", "g"), -1)
    for unit in ("bit", "bit/s", "bits/s", "bps", "b/s")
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


def delay_ms(value: object) -> float:
    result = float(_quantity(value, _MILLISECONDS, "ms"))
    if not 0 <= result <= MAX_DELAY_MS:
        raise ValueError(f"but it must be between 0ms and {MAX_DELAY_MS}ms")
    return abs(result)


def seconds(value: object) -> float:
    """A bare number is seconds, as in strongswan.conf."""
    return float(_quantity(value, {**_MILLISECONDS, "": Decimal(1000)}, "s") / 1000)


def seconds_with_unit(value: object) -> float:
    if (result := float(_quantity(value, _MILLISECONDS, "s") / 1000)) < 0:
        raise ValueError("but it must not be negative")
    return abs(result)


def kbit_per_s(value: object) -> float:
    if isinstance(value, str) and re.search(r"\d\s*[kKMG]?B(ps|/s)?$", value.strip()):
        raise ValueError("which may mean bytes; write it in kbit or Mbit")
    if not 0.1 <= (result := float(_quantity(value, _KBIT, "kbit"))) <= 1e8:
        raise ValueError("but it must be between 100bit and 100Gbit")
    return result


def count(value: object, unit: str) -> float:
    """A number of packets or bytes, for which the unit is optional."""
    spellings = dict.fromkeys(("", unit, unit[:-1], unit[0]), Decimal(1))
    if (result := float(_quantity(value, spellings, f" {unit}"))) < 0:
        raise ValueError("but it must not be negative")
    return result


def packets_or_ms(value: object) -> tuple[float, float]:
    """A burst's length, as one of the two."""
    if isinstance(value, str) and re.search(r"\d\s*[muµμ]?s(ec)?$", value.strip().lower()):
        return 0, delay_ms(value)
    if not 1 <= (packets := count(value, "packets")) <= 10_000:
        raise ValueError("but it must be a time, or between 1 and 10000 packets")
    return packets, 0


def percent(value: object) -> float:
    result = float(_quantity(value, dict.fromkeys(("%", "pct", "percent"), Decimal(1)), "%"))
    if not 0 <= result <= 100:
        raise ValueError("but it must be between 0% and 100%")
    return abs(result)


def size_bytes(value: object) -> float:
    spellings = dict.fromkeys(("", "b", "bytes"), Decimal(1))
    prefixed = {"kb": Decimal(1000), "kib": Decimal(1024), "mb": Decimal(10**6)}
    return float(_quantity(value, spellings | prefixed, "kB"))

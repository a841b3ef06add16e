"""A satellite's passes over a ground station, and the link during one of them."""

import warnings
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from scipy import constants, special
from skyfield.api import load, wgs84

from pqike.errors import InputError

TRUSTED_DAYS = 30
"""The error of SGP4's elements grows by some kilometres a day."""
WATERFALL_DB = 0.5
"""How sharply loss rises around the margin; coded links go from clean to lost within 2 or 3 dB."""

_RISE, _CULMINATION, _SET = 0, 1, 2


@dataclass(frozen=True)
class Station:
    latitude: float
    longitude: float
    altitude_m: float


@dataclass(frozen=True)
class Budget:
    frequency_ghz: float
    margin_db: float
    exceeded_pct: float
    """The weather: attenuation is worse than this for this share of an average year."""
    dish_m: float

    def __str__(self) -> str:
        return (
            f"{self.frequency_ghz:g} GHz both ways; a {self.dish_m:g} m dish; the attenuation "
            f"exceeded for {self.exceeded_pct:g}% of the year; a margin of {self.margin_db:g} dB "
            "for it throughout the pass; half the packets lost at the margin, on a logistic curve "
            f"of scale {WATERFALL_DB} dB; no processing delay; "
            "a handshake that outlasts the pass goes on at its start, as with a next satellite"
        )


@dataclass(frozen=True)
class Window:
    rises: datetime
    sets: datetime
    highest_deg: float

    @property
    def seconds(self) -> float:
        return (self.sets - self.rises).total_seconds()


def _place(station: Station) -> Any:
    return wgs84.latlon(station.latitude, station.longitude, station.altitude_m)


def find_windows(
    satellite: Any, station: Station, start: datetime, hours: float, lowest_deg: float
) -> list[Window]:
    """The passes that both rise and set in the span."""
    length, epoch = timedelta(hours=hours), satellite.epoch.utc_datetime()
    if max(abs(start - epoch), abs(start - epoch + length)) > timedelta(days=TRUSTED_DAYS):
        raise InputError(
            f"the elements are of {epoch:%Y-%m-%d}, and say little about passes more than "
            f"{TRUSTED_DAYS} days away; get newer ones, or leave out --start"
        )
    place, span = _place(station), load.timescale().from_datetimes([start, start + length])
    times, events = satellite.find_events(place, span[0], span[1], altitude_degrees=lowest_deg)
    windows, rises, highest = [], None, lowest_deg
    for time, event in zip(times, events, strict=True):
        if event == _RISE:
            rises, highest = time.utc_datetime(), lowest_deg
        elif event == _CULMINATION:
            highest = max(highest, float((satellite - place).at(time).altaz()[0].degrees))
        elif event == _SET and rises:
            windows.append(Window(rises, time.utc_datetime(), highest))
    return windows


def trace_of_pass(
    satellite: Any, station: Station, window: Window, budget: Budget, legs: int
) -> list[dict[str, float]]:
    """One row for each second."""
    import itur

    seconds = np.arange(max(int(window.seconds), 2))
    times = load.timescale().from_datetimes(
        [window.rises + timedelta(seconds=int(s)) for s in seconds]
    )
    elevation, _, distance = (satellite - _place(station)).at(times).altaz()
    # The attenuation is smooth in the elevation, and slow to compute.
    grid = np.geomspace(elevation.degrees.min(), elevation.degrees.max(), 24)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        on_grid = itur.atmospheric_attenuation_slant_path(
            station.latitude,
            station.longitude,
            budget.frequency_ghz,
            grid,
            budget.exceeded_pct,
            budget.dish_m,
            hs=station.altitude_m / 1000 or None,
        )
    attenuation_db = np.exp(
        np.interp(np.log(elevation.degrees), np.log(grid), np.log(on_grid.value))
    )
    columns = {
        "time_s": seconds,
        "delay_ms": legs * distance.m / constants.c * 1000,
        "loss_pct": 100 * special.expit((attenuation_db - budget.margin_db) / WATERFALL_DB),
        "elevation_deg": elevation.degrees,
        "range_km": distance.km,
        "attenuation_db": attenuation_db,
    }
    return [
        {name: round(float(values[at]), 4) for name, values in columns.items()} for at in seconds
    ]

"""`pqike pass`, on an orbit made up for the purpose."""

import contextlib
import csv
import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from skyfield.api import EarthSatellite, load, wgs84

from pqike.analysis.elements import read_satellite
from pqike.analysis.spec.profile import load_profile
from pqike.errors import InputError
from tests.support import pqike

LINES = [
    "1 99999U 26001A   26001.00000000  .00000000  00000-0  00000-0 0  9993",
    "2 99999  53.0000  10.0000 0001000  90.0000 270.0000 15.05000000    17",
]
TLE = "EXAMPLE\n" + "\n".join(LINES) + "\n"
OMM = {
    "OBJECT_NAME": "EXAMPLE",
    "OBJECT_ID": "2026-001A",
    "EPOCH": "2026-01-01T00:00:00.000000",
    "MEAN_MOTION": 15.05,
    "ECCENTRICITY": 0.0001,
    "INCLINATION": 53,
    "RA_OF_ASC_NODE": 10,
    "ARG_OF_PERICENTER": 90,
    "MEAN_ANOMALY": 270,
    "EPHEMERIS_TYPE": 0,
    "NORAD_CAT_ID": 799_500_123,
    "BSTAR": 0,
}
PLACE = ["--lat=48.1", "--lon=11.6"]


@pytest.fixture
def tle(tmp_path):
    (tmp_path / "example.tle").write_text(TLE)
    return tmp_path / "example.tle"


def test_windows_agree_with_skyfield(tle):
    passes = json.loads(pqike("pass", tle, *PLACE, "--format=json").stdout)
    ours = [datetime.fromisoformat(row[end]) for row in passes for end in ("rises", "sets")]
    satellite, place, scale = EarthSatellite(*LINES), wgs84.latlon(48.1, 11.6), load.timescale()
    times, events = satellite.find_events(place, satellite.epoch, satellite.epoch + 1, 10)
    theirs = [time.utc_datetime() for time, event in zip(times, events, strict=True) if event != 1]
    assert len(ours) == len(theirs) >= 8
    for moment, other in zip(ours, theirs, strict=True):
        assert abs(moment - other) < timedelta(seconds=1)
        around = scale.from_datetimes([moment + timedelta(seconds=s) for s in (-1, 1)])
        lower, higher = sorted((satellite - place).at(around).altaz()[0].degrees)
        assert lower < 10 < higher


def test_the_profile_of_a_pass(tle, tmp_path):
    out = tmp_path / "pass.yaml"
    weather = ["--frequency=20", "--exceeded=0.5", "--margin=8"]
    assert pqike("pass", tle, *PLACE, *weather, "--out", out).returncode == 0
    profile = load_profile(str(out))
    assert "margin of 8 dB" in profile.assumptions
    steps = profile.uplink.hops[0].timeline
    # 550 km overhead, and about 1,800 km at 10 degrees.
    assert 1.8 < min(steps.delays_ms) < 2.4
    assert steps.delays_ms[0] == pytest.approx(6.1, abs=0.3)
    assert min(steps.losses_pct) < 1 < 90 < steps.losses_pct[0]

    import itur

    row = list(csv.DictReader(out.with_suffix(".csv").read_text().splitlines()))[60]
    direct = itur.atmospheric_attenuation_slant_path(
        48.1, 11.6, 20, float(row["elevation_deg"]), 0.5, 0.6
    )
    assert float(row["attenuation_db"]) == pytest.approx(direct.value, rel=0.01)
    assert "simulated" in pqike("predict", "--profile", out, "--suite=x25519/ed25519").stdout
    assert "exists already" in pqike("pass", tle, *PLACE, "--out", out).stderr


@pytest.mark.parametrize(
    "text", ["\n".join(LINES), "\ufeff\r\n0 EXAMPLE \r\n" + " \r\n".join(LINES)]
)
def test_tle_forms(tle, text):
    tle.write_text(text)
    assert read_satellite(tle, "99999").model.inclo == pytest.approx(0.925, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TLE.replace("53.0", "54.0"), "line 3 has the checksum"),
        (TLE.replace("  ", " "), "were its spaces changed"),
        (TLE * 2, "2 satellites; choose one"),
        ("hello", "no two-line element set"),
    ],
)
def test_bad_tles(tle, text, message):
    tle.write_text(text)
    with pytest.raises(InputError, match=message):
        read_satellite(tle, None)


def as_csv(*records, delimiter=","):
    return "\n".join(delimiter.join(map(str, row)) for row in (OMM, *map(dict.values, records)))


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (as_csv(OMM), None),
        ("\ufeffMine\r\n" + as_csv(OMM, delimiter=";").replace(".", ","), None),
        (as_csv(OMM | {"OBJECT_NAME": "OTHER", "NORAD_CAT_ID": 5, "BSTAR": "?"}, OMM), "example"),
        (as_csv(OMM, OMM | {"EPOCH": "2025-12-20T00:00:00"}), "799500123"),
        (json.dumps([OMM]), None),
        (json.dumps({key: str(value) for key, value in OMM.items()}), None),
        (json.dumps([OMM | {"EPOCH": "2026-01-01T01:00:00+01:00", "OBJECT_ID": None}]), None),
    ],
)
def test_an_omm_gives_the_orbit_of_its_tle(tle, text, wanted):
    expected = EarthSatellite(*LINES)
    tle.write_text(text)
    satellite, later = read_satellite(tle, wanted), expected.epoch + 1
    assert satellite.name == "EXAMPLE"
    assert satellite.at(later).position.km == pytest.approx(
        expected.at(later).position.km, abs=0.01
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (as_csv(OMM | {"ECCENTRICITY": 1500}), "ECCENTRICITY is 1500, but it must be less than 1"),
        (as_csv(OMM | {"EPOCH": "01/02/2026"}), "EPOCH is 01/02/2026, but it must be like"),
        (as_csv(OMM | {"INCLINATION": ""}), "EXAMPLE has no INCLINATION"),
        (as_csv(OMM | {"EPHEMERIS_TYPE": 4}), "elements for SGP4-XP"),
        (as_csv(OMM | {"MEAN_MOTION": 19}), "describe no orbit"),
        (as_csv(OMM, OMM), "2 satellites; choose one"),
        (json.dumps([OMM])[:-9], "line 1 is not valid JSON"),
        ("[]", "no OMM"),
    ],
)
def test_bad_omms(tle, text, message):
    tle.write_text(text)
    with pytest.raises(InputError, match=message):
        read_satellite(tle, None)


@given(st.sampled_from(list(OMM)), st.none() | st.floats() | st.integers() | st.text(max_size=5))
def test_any_omm_gives_an_orbit_or_a_clear_error(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "omm.json"
    path.write_text(json.dumps(OMM | {key: value}))
    with contextlib.suppress(InputError):
        satellite = read_satellite(path, None)
        assert satellite.at(satellite.epoch).distance().km > 6000


def test_a_stale_tle_is_refused(tle):
    assert "more than 30 days away" in pqike("pass", tle, *PLACE, "--start=2030-01-01").stderr

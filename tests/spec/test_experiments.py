import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqike.analysis.spec.experiment import Selection, parse_assignments, resolve_experiment
from pqike.analysis.spec.settings import SETTABLE, Settings
from pqike.errors import InputError
from tests.support import experiment

FILE = """
suites: [x25519/ed25519, X25519/Ed25519]
kems: [x25519+mlkem512, x25519+mlkem768]
sigs: mldsa44
profiles: [leo-2pct, own.yaml]
settings:
  fragment_size: [576, 1280]
  MOBIKE: no
  retransmit-timeout: 500ms
n: 7
seed: 3
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "own.yaml").write_text("delay: 7ms")
    (tmp_path / "grid.yaml").write_text(FILE)
    return str(tmp_path / "grid.yaml")


def test_a_file_crosses_suites_profiles_and_settings(file):
    grid = resolve_experiment(file, Selection())
    assert (len(grid.cells), grid.n, grid.seed) == (3 * 2 * 2, 7, 3)
    assert len({cell.id for cell in grid.cells}) == 12
    assert str(grid.cells[-1]) == (
        "x25519+mlkem768/mldsa44 on own fragment_size=1280 retransmit_timeout=0.5 mobike=no"
    )


def test_options_replace_what_they_name(file):
    options = Selection(sigs="falcon512", settings=parse_assignments(["fragment_size=900"]), n=2)
    grid = resolve_experiment(file, options)
    assert [cell.suite.name for cell in grid.cells] == [
        "x25519+mlkem512/falcon512",
        "x25519+mlkem768/falcon512",
    ] * 2
    assert {(c.settings.fragment_size, c.settings.mobike) for c in grid.cells} == {(900, False)}
    assert (grid.n, grid.seed) == (2, 3)


def test_the_paper_grid_is_whole():
    assert len(resolve_experiment("paper", Selection()).cells) == 13 * 3 * 4


def test_cell_ids_never_change():
    (cell,) = experiment("x25519/ed25519", profiles=["leo-2pct"]).cells
    assert cell.id == "x25519-ed25519_leo-2pct_9ea4d2d3"


def test_the_schedule_is_strongswans():
    assert Settings().send_times_ms() == [0, 4000, 11200, 24160, 47488, 89478, 165060]
    assert Settings(retransmit_limit=5, retransmit_tries=2).send_times_ms() == [
        0,
        4000,
        9000,
        14000,
    ]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("fragment_sze=1280", "'fragment_sze'.*'fragment_size'"),
        ("fragment_size=12", "fragment_size is 12, but it must be greater than or equal to 256"),
        ("fragment_size", "write KEY=VALUE"),
        ("cipher=aes257gcm16", "'aes256gcm16'"),
        ("mobike=maybe", "mobike is maybe"),
        ("half_open_timeout=1.5", "half_open_timeout is 1.5"),
        ("retransmit_base=nan", "retransmit_base is nan"),
        ("retransmit_base=1,8", "one number or two"),
        ("max_packet=13,000", "one number or two"),
        ("half_open_timeout=1,200", "one number or two"),
        ("max_packet=1400", "0 or at least 10000"),
        ("chain=sphincs128s+mldsa88", "CA scheme 'mldsa88'.*'mldsa87'"),
        ("certs=folder", "unknown key 'certs'"),
        ("retransmit_tries=40", "give up after"),
        ("fragment_size=" + ",".join(map(str, range(300, 9000))), "cells, but the limit is"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_settings_name_the_cause(assignment, message):
    with pytest.raises(InputError, match=message):
        experiment("default", settings=[assignment])


@given(st.sampled_from(list(SETTABLE)), st.text(max_size=12) | st.floats().map(str))
def test_no_setting_can_carry_text_into_a_configuration(key, value):
    with contextlib.suppress(InputError):
        for cell in experiment("x25519/ed25519", settings=[f"{key}={value}"]).cells:
            assert set(cell.settings_label) <= set("abcdefghijklmnopqrstuvwxyz0123456789_=.+- ")

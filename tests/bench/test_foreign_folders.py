"""A results folder is data, whoever wrote it and whichever release began it."""

import csv
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from hypothesis import given, settings
from hypothesis import strategies as st

from pqike.analysis.results.folder import Results
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.settings import settings_of
from pqike.analysis.spec.suite import parse_suite
from pqike.errors import InputError
from pqike.harness.run.plan import Options, Plan
from pqike.harness.run.resume import recorded_plan
from pqike.harness.run.writer import ResultsWriter
from tests.certificates import issue
from tests.support import experiment, pqike

RELEASED = Path(__file__).parents[1] / "released" / "format-1"
RUN = ["bench", "--kem=x25519", "--kem=x25519+mlkem768", "--profile=ground-0pct", "-n5"]
QUICK = ["--runtime=netns", "--no-report"]


def read_rows(table):
    with table.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def write_rows(table, rows, columns=None, encoding="utf-8"):
    with table.open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, columns or list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def edit_run(folder, change):
    run = json.loads((folder / "run.json").read_text())
    change(run)
    (folder / "run.json").write_text(json.dumps(run))


def interrupt(folder):
    edit_run(folder, lambda run: run.update(complete=False))
    first = read_rows(folder / "cells.csv")[0]["cell_id"]
    kept = [row for row in read_rows(folder / "summary.csv") if row["cell_id"] == first]
    write_rows(folder / "summary.csv", kept)
    return folder


def forge_second_cell(folder, **values):
    """With the ID that belongs to the new values, as a careful forger would."""
    results, rows = Results(folder), read_rows(folder / "cells.csv")
    row = results.planned[1] | values
    cell = Cell(parse_suite(row["suite"]), results.profile_of(row), settings_of(row))
    write_rows(folder / "cells.csv", [rows[0], rows[1] | values | {"cell_id": cell.id}])


def refusal(*arguments, **options):
    done = pqike(*arguments, **options)
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def measured(tmp_path_factory, prefix):
    out = tmp_path_factory.mktemp("measured")
    done = pqike(*RUN, *QUICK, "--save-keys", "--out", out)
    assert Results(out).run["complete"], done.stderr
    return interrupt(out)


@pytest.fixture
def folder(measured, tmp_path):
    return shutil.copytree(measured, tmp_path / "run")


@pytest.fixture
def outside(tmp_path):
    """A file of the user's, which must stay as it is."""
    (path := tmp_path / "outside").write_text("mine")
    yield path
    assert path.read_text() == "mine"


@pytest.mark.parametrize("given_again", [[], ["--load=sleep 60"]])
def test_no_cell_brings_a_command_of_its_own(folder, tmp_path, given_again):
    if given_again:
        rows = read_rows(folder / "cells.csv")
        write_rows(folder / "cells.csv", [row | {"load": "sleep 60"} for row in rows])
    marker = tmp_path / "marker"
    forge_second_cell(folder, load=f"touch {marker}; sleep 60")
    assert "give the --load" in refusal("bench", "--resume", folder, *QUICK, *given_again)
    assert not marker.exists()


def test_certificates_come_from_the_command_line_alone(tmp_path, prefix):
    (certs := tmp_path / "certs").mkdir()
    root = issue("root", ed25519.Ed25519PrivateKey.generate())
    (certs / "root.pem").write_bytes(root.pem)
    (certs / "leaf.pem").write_bytes(issue("leaf", ed25519.Ed25519PrivateKey.generate(), root).pem)
    pqike(*RUN, *QUICK, "--certs", certs, "--out", tmp_path / "run")
    folder = interrupt(tmp_path / "run")
    forged = shutil.copytree(folder, tmp_path / "forged")
    shape = json.loads(Results(forged).planned[1]["certs"])
    shape["initiator"]["identity"] = 'a"\n}\ninclude other.conf\nx {\ny = "'
    forge_second_cell(forged, certs=json.dumps(shape))
    for results, named in ((forged, str(certs)), (folder, None)):
        with pytest.raises(InputError, match="give --certs"):
            recorded_plan(Results(results), named, None)

    pqike("bench", "--resume", folder, *QUICK, "--certs", certs.rename(tmp_path / "moved"))
    assert [cell["established"] for cell in Results(folder).cells] == [5, 5]


@pytest.mark.parametrize(
    "name",
    [
        *("run.json", "cells.csv", "summary.csv", "handshakes.csv", "trials.csv", "fragments.csv"),
        *(".cells.jsonl", "decision.json", "report.html", "summary.md", "paper.html"),
        *("captures/ikev2_decryption_table", "captures/any.pcap", "figures/ladder.svg"),
        *("captures", "figures"),
    ],
)
@pytest.mark.parametrize("kind", ["link", "dangling link", "pipe"])
def test_only_ordinary_files_are_opened(folder, outside, name, kind):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    if path.exists():
        path.rename(folder / "moved")
    if kind == "pipe":
        os.mkfifo(path)
    else:
        path.symlink_to(outside if kind == "link" else outside.with_name("new"))
    with pytest.raises(InputError, match=f"{name} is (a symbolic link|not a)"):
        _ = Results(folder).cells


def test_every_command_refuses_a_link_but_not_the_users_own(folder, outside, tmp_path):
    (folder / "notes").symlink_to(outside)
    (latest := tmp_path / "latest").symlink_to(folder)
    assert len(Results(latest).cells) == 1
    (folder / "report.html").symlink_to(outside)
    for command in (["report"], ["paper"], ["compare", folder], ["bench", "--resume"]):
        assert "symbolic link" in refusal(*command, folder)
    assert "symbolic link" in refusal(*RUN, *QUICK, "--resume", "--out", folder)


def test_a_copy_made_of_hard_links_leaves_its_original_alone(folder, tmp_path):
    (folder / "figures").mkdir()
    for name in ("report.html", "summary.md", "figures/ladder.svg", "figures/auth-bytes.png"):
        (folder / name).write_text("earlier")
    (folder / "matplotlibrc").write_text("text.usetex: True\nsavefig.facecolor: 123456\n")
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=os.link)
    done = pqike("bench", "--resume", ".", cwd=copy)
    assert "report: " in done.stderr and len(Results(copy).cells) == 2, done.stderr
    assert before == {path: path.read_bytes() for path in before}
    assert "#123456" not in (copy / "figures/auth-bytes.svg").read_text()


def test_no_value_names_a_file_outside(tmp_path):
    storm = shutil.copytree(RELEASED / "scenario", tmp_path / "storm")
    edit_run(storm, lambda run: run["scenario"].update(name="../../escaped"))
    assert "scenario.name" in refusal("report", storm)
    assert not list(tmp_path.glob("escaped*"))

    bench = shutil.copytree(RELEASED / "bench", tmp_path / "bench")
    for table in bench.glob("*.csv"):
        write_rows(table, [row | {"cell_id": f"../{row['cell_id']}"} for row in read_rows(table)])
    assert "is not a cell's ID" in refusal("report", bench)


@pytest.mark.parametrize("column", ["cipher", "chain", "fragment_size", "credentials", "suite"])
def test_a_setting_is_only_a_value(folder, column):
    first, second = read_rows(folder / "cells.csv")
    second[column] += "\n}\ninclude other.conf"
    write_rows(folder / "cells.csv", [first, second])
    with pytest.raises(InputError):
        recorded_plan(Results(folder), None, None)


def test_a_folders_text_cannot_steer_the_terminal(folder, tmp_path):
    def rename(run):
        run["experiment"]["profiles"][0]["name"] = "\x1b[2J"

    plan = recorded_plan(Results(folder), None, None)
    edit_run(folder, rename)
    cells = (replace(c, profile=replace(c.profile, name="\x1b[2J")) for c in plan.experiment.cells)
    write_rows(folder / "cells.csv", [cell.definition() for cell in cells])
    storm = shutil.copytree(RELEASED / "scenario", tmp_path / "storm")
    edit_run(storm, lambda run: run["scenario"].update(reading="\x1b[2J"))
    for done in (pqike("bench", "--resume", folder, *QUICK), pqike("report", storm)):
        assert r"\x1b[2J" in done.stdout and "\x1b" not in done.stdout + done.stderr


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def put(document, path, value):
    for key in path[:-1]:
        document = document[key]
    document[path[-1]] = value


def test_a_link_takes_only_numbers_from_a_folder(folder):
    original = (folder / "run.json").read_text()
    start = ("experiment", "profiles", 0, "uplink")
    for path in places(json.loads(original)["experiment"]["profiles"][0]["uplink"], start):
        for value in ("1\nlink delete lo", float("nan"), -1):
            (folder / "run.json").write_text(original)
            edit_run(folder, lambda run, path=path, value=value: put(run, path, value))
            with pytest.raises(InputError, match=r"damaged at 'experiment\.profiles\.0\.uplink"):
                recorded_plan(Results(folder), None, None)


@settings(max_examples=200)
@given(st.data(), st.sampled_from([None, True, -1, 2**70, 0.5, "", "'", "../x", [], [1], {}]))
def test_any_damage_to_the_record_is_refused_or_harmless(measured, tmp_path_factory, data, value):
    folder = shutil.copytree(measured, tmp_path_factory.mktemp("damaged") / "run")
    path = data.draw(st.sampled_from(list(places(Results(measured).run))[1:]))
    edit_run(folder, lambda run: put(run, path, value))
    try:
        plan = recorded_plan(Results(folder), None, None)
    except InputError:
        return
    assert [cell.settings.changed() for cell in plan.experiment.cells] == [{}, {}]


def test_a_resume_puts_each_value_under_its_name(folder):
    """As if another release had begun the tables, and a spreadsheet had saved them."""
    lacking = {"summary": "starts_per_s", "handshakes": "wire_ms", "fragments": "count"}
    for name, column in lacking.items():
        rows = [row | {"retired": "old"} for row in read_rows(folder / f"{name}.csv")]
        first, *others = (other for other in rows[0] if other != column)
        write_rows(folder / f"{name}.csv", rows, [first, *reversed(others)], "utf-8-sig")
    pqike("bench", "--resume", folder, *QUICK)
    results = Results(folder)
    old, new = results.cells
    assert (old["n"], new["n"], new["suite"]) == (5, 5, "x25519+mlkem768/ed25519")
    for name, column in lacking.items():
        for row in results.of_finished_cells(f"{name}.csv"):
            is_old = row["cell_id"] == old["cell_id"]
            assert (row[column] is None, row["retired"]) == (is_old, "old" if is_old else None)
    rows = list(results.of_finished_cells("handshakes.csv"))
    assert [(row["index"], row["outcome"]) for row in rows[5:]] == [
        (row["index"], "established") for row in rows[:5]
    ]


def test_a_table_that_cannot_be_read_is_left_as_it_is(folder):
    rows = read_rows(table := folder / "handshakes.csv")
    write_rows(table, rows, list(reversed(rows[0])))
    before = table.read_bytes()
    assert "cell_id" in refusal("bench", "--resume", folder, *QUICK)
    assert table.read_bytes() == before


def test_a_run_of_an_earlier_build_opens_but_is_not_continued(tmp_path):
    folder = interrupt(shutil.copytree(RELEASED / "bench", tmp_path / "run"))
    assert "the pqike that began it" in refusal("bench", "--resume", folder, *QUICK)
    assert len(Results(folder).samples) == 1


@pytest.mark.parametrize(("link", "paired"), [("userspace", True), ("netem", False)])
def test_only_the_forwarder_pairs_cells(tmp_path, link, paired):
    plan = Plan(replace(experiment("x25519/ed25519"), paired=True), Options(1))
    with ResultsWriter(tmp_path, plan, resume=False) as writer:
        writer.begin({"link": link})
    assert Results(tmp_path).run["experiment"]["paired"] is paired

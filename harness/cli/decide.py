"""`pqike recommend` and `pqike tune`."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqike.errors import InputError
from pqike.harness.cli import bench, selection
from pqike.harness.cli.output import Format, FormatOption, note, print_json, print_sections

if TYPE_CHECKING:
    from pqike.analysis.decision.conclusion import Conclusion
    from pqike.analysis.results.folder import Results
    from pqike.analysis.spec.cell import Cell
    from pqike.analysis.spec.experiment import Experiment

_TUNING_SAMPLE = 2000

_Policies = Annotated[
    list[str] | None,
    typer.Option("--policy", metavar="NAME", help="All must hold; see `pqike list policies`."),
]
_PeerTime = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="The longest that a peer takes to sign. [from the suite]"),
]
_Count = Annotated[int | None, typer.Option("-n", help="Handshakes in each cell. [as needed]")]
_PredictOnly = Annotated[bool, typer.Option("--predict-only", help="Measure nothing.")]
_WithKeys = Annotated[
    bool, typer.Option("--with-keys", help="Add new trial keys to the configurations.")
]
_Gateway = Annotated[str | None, typer.Option(metavar="HOST", help="The responder's address.")]
_Subnet = Annotated[str | None, typer.Option(metavar="CIDR", help="What this end protects.")]


def _peer_ms(text: str | None) -> float | None:
    from pqike.analysis.spec import units

    try:
        return None if text is None else units.delay_ms(text)
    except ValueError as error:
        raise InputError(f"--peer-time is {text}, {error}") from None


def _as_deployed(assignments: list[str] | None, gateway: str | None) -> list[str]:
    """The configurations have a CHILD_SA, so what is measured has one too."""
    from pqike.analysis.spec.experiment import parse_assignments

    given = parse_assignments(assignments or [])
    if several := [name for name, values in given.items() if len(set(values)) > 1]:
        raise InputError(f"--set gives {several[0]} several values, but this command takes one")
    implied = {"child_sa": "yes"} | ({"ipv6": "yes"} if ":" in (gateway or "") else {})
    return [*(assignments or []), *(f"{k}={v}" for k, v in implied.items() if k not in given)]


@dataclass
class _Delivery:
    """Measures, and hands over the conclusion with its configurations and its report."""

    experiment: "Experiment"
    out: Path | None
    runtime: bench.RuntimeChoice
    link: bench.LinkChoice
    site_options: tuple[str | None, str | None, str | None]
    with_keys: bool

    def __post_init__(self) -> None:
        from pqike.harness.deployment import parse_site
        from pqike.harness.run.writer import check_output_folder, default_output_folder

        if len({cell.profile for cell in self.experiment.cells}) > 1:
            raise InputError("settings are found for one link; give one --profile or --netem")
        ipv6 = self.experiment.cells[0].settings.ipv6
        self._site = parse_site(self.site_options[0], self.site_options[1:], ipv6)
        self._folder = self.out or default_output_folder()
        self._results: Results | None = None
        check_output_folder(self._folder)

    def measure(self, cells: list["Cell"], n: int) -> "Results":
        """Under the forwarder all cells meet the same losses, so luck plays no part."""
        experiment = replace(self.experiment, cells=tuple(dict.fromkeys(cells)), n=n, paired=True)
        self._results = bench.run_experiment(
            experiment, bench.Run(self._folder, self.runtime, self.link)
        )
        return self._results

    def _write_configurations(self, choice: "Cell", notes: list[str]) -> list[str]:
        from pqike.harness import deployment
        from pqike.harness.lane.choose import prepare_runtime

        folder, keys = self._folder / "config", None
        if self.with_keys:
            new_runtime = prepare_runtime(self.runtime)
            keys = deployment.issue_trial_keys(new_runtime, choice, self.experiment.own_chain)
        deployment.write_deployment(folder, choice, self._site, notes, keys)
        note(
            f"configurations: {folder}/initiator and {folder}/responder, "
            + ("with private trial keys" if keys else "without keys; --with-keys adds trial ones")
        )
        return [deployment.stock_statement(choice)]

    def hand_over(self, conclusion: "Conclusion", form: Format) -> None:
        from pqike.analysis.results.folder import DECISION_FILE
        from pqike.analysis.spec.algorithms import runs_on_stock

        choice = conclusion.choice
        if choice:
            conclusion.reasons += self._write_configurations(choice, conclusion.file_notes)
        document = conclusion.document()
        document["stock"] = choice and runs_on_stock(choice.suite, choice.settings)
        if choice or self._results:
            (self._folder / DECISION_FILE).write_text(json.dumps(document, indent=2) + "\n")
        if form is Format.JSON:
            print_json(document)
        else:
            say = print if form is Format.TABLE else note
            say("\n".join([conclusion.headline, *(f"- {line}" for line in conclusion.reasons)]))
            print_sections(conclusion.tables, form)
        if self._results:
            from pqike.analysis.report.page import write_report

            note(f"report: {write_report(self._results)}")
        if not choice:
            raise typer.Exit(1)


def recommend(
    profile: selection.Profiles = None,
    netem: selection.Netem = None,
    policy: _Policies = None,
    require: selection.Requirements = None,
    suite: Annotated[
        list[str] | None, typer.Option(metavar="S", help="Search these only. [the catalogue]")
    ] = None,
    kem: Annotated[list[str] | None, typer.Option(metavar="K", help="Likewise.")] = None,
    sig: Annotated[list[str] | None, typer.Option(metavar="G", help="Likewise.")] = None,
    assignments: selection.Assignments = None,
    certs: selection.Certs = None,
    peer_time: _PeerTime = None,
    gateway: _Gateway = None,
    initiator_subnet: _Subnet = None,
    responder_subnet: _Subnet = None,
    with_keys: _WithKeys = False,
    predict_only: _PredictOnly = False,
    n: _Count = None,
    seed: bench.SeedOption = None,
    out: bench.OutOption = None,
    runtime: bench.RuntimeOption = bench.RuntimeChoice.AUTO,
    link: bench.LinkOption = bench.LinkChoice.AUTO,
    form: FormatOption = Format.TABLE,
) -> None:
    """Choose a suite and its settings for a link, confirm them, and write the configurations."""
    from pqike.analysis.decision import search
    from pqike.analysis.decision.conclusion import Recommendation
    from pqike.analysis.decision.security import parse_policies

    policies, peer_ms = parse_policies(policy or []), _peer_ms(peer_time)
    if kem or sig or not suite:
        kem = kem or search.every_key_exchange()
        sig = sig or (None if certs else search.every_signature())
    settings = _as_deployed(assignments, gateway)
    experiment = selection.select(
        None,
        profile,
        netem,
        suite,
        kem,
        sig,
        settings,
        certs=certs,
        require=require,
        n=n,
        seed=seed,
    )
    site = gateway, initiator_subnet, responder_subnet
    delivery = _Delivery(experiment, out, runtime, link, site, with_keys)
    cells = search.admitted([search.with_cipher(c, policies) for c in experiment.cells], policies)
    note(f"searching {len(cells)} suites by the model")
    found = Recommendation(
        policies, experiment.requirements, len(cells), search.search(cells, peer_ms), peer_ms
    )
    results = None
    if (finalists := found.finalists()) and not predict_only:
        n = n or search.sample_size(finalists, experiment.requirements)
        note(f"confirming the finalists with {n:,} handshakes each")
        results = delivery.measure([finalist.cell for finalist in finalists], n)
    delivery.hand_over(found.conclude(results), form)


def tune(
    suite: Annotated[str, typer.Option(metavar="S", help="KE[+KE...]/SIG.")],
    profile: selection.Profiles = None,
    netem: selection.Netem = None,
    assignments: selection.Assignments = None,
    certs: selection.Certs = None,
    peer_time: _PeerTime = None,
    gateway: _Gateway = None,
    initiator_subnet: _Subnet = None,
    responder_subnet: _Subnet = None,
    with_keys: _WithKeys = False,
    predict_only: _PredictOnly = False,
    n: Annotated[int, typer.Option("-n", help="Handshakes before, and after.")] = _TUNING_SAMPLE,
    seed: bench.SeedOption = None,
    out: bench.OutOption = None,
    runtime: bench.RuntimeOption = bench.RuntimeChoice.AUTO,
    link: bench.LinkOption = bench.LinkChoice.AUTO,
    form: FormatOption = Format.TABLE,
) -> None:
    """Find safe timers and sizes for a link, measure their effect, and write the configurations."""
    from pqike.analysis.decision import search, tuning
    from pqike.analysis.decision.conclusion import conclude_tuning
    from pqike.analysis.model.prediction import predict, unsupported

    peer_ms, settings = _peer_ms(peer_time), _as_deployed(assignments, gateway)
    experiment = selection.select(
        None, profile, netem, [suite], None, None, settings, certs=certs, n=n, seed=seed
    )
    site = gateway, initiator_subnet, responder_subnet
    delivery = _Delivery(experiment, out, runtime, link, site, with_keys)
    before, *others = experiment.cells
    if others:
        raise InputError(f"{suite} is a set, and tune takes one suite; recommend searches a set")
    if reason := unsupported(before.suite, before.settings):
        raise InputError(f"{before} is unsupported: {reason}")
    peer_ms = tuning.assumed_peer_ms(before) if peer_ms is None else peer_ms
    after, _ = tuning.tune(before, peer_ms, 3 * search.PACKET_BUDGET)
    before = tuning.untuned(before)
    hopeless = predict(after, search.PACKET_BUDGET).obstacle or tuning.hazards(after, peer_ms)
    results = None if predict_only or hopeless else delivery.measure([before, after], n)
    delivery.hand_over(conclude_tuning(before, after, peer_ms, results), form)

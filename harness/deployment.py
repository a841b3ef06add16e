"""The configurations that `recommend` and `tune` hand over. They hold nothing of the bench's."""

import asyncio
import ipaddress
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pqike.analysis.spec.algorithms import missing_from_stock
from pqike.analysis.spec.cell import Cell
from pqike.errors import InputError
from pqike.harness.lane import templates
from pqike.harness.lane.chains import credentials_for
from pqike.harness.lane.credentials import Credentials
from pqike.harness.lane.endpoint import Endpoint
from pqike.harness.lane.runtime import Runtime
from pqike.harness.lane.templates import Connection, Options
from pqike.harness.lane.topology import INITIATOR, SIDES, Side
from pqike.harness.node.base import write_private

if TYPE_CHECKING:
    from pqike.analysis.spec.own_chain import OwnChain

_COLUMNS = 96
_HOST_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?")
# The gateway, the initiator's subnet and the responder's, from the ranges for documentation.
_EXAMPLES = {
    False: ("192.0.2.1", "198.51.100.0/24", "203.0.113.0/24"),
    True: ("2001:db8::1", "2001:db8:1::/64", "2001:db8:2::/64"),
}
_NEEDED_FILES = {
    "certificate": "x509/own.crt, its key in private/, the peer's root as x509ca/root.crt,\n"
    "and your intermediates in x509ca/",
    "preinstalled": "x509/own.crt, its key in private/, and the peer's as x509/peer.crt",
    "raw-key": "pubkey/own.pub, its key in private/, and the peer's as pubkey/peer.pub",
}


@dataclass(frozen=True)
class Site:
    gateway: str
    subnets: tuple[str, str]
    """Behind the initiator, and behind the responder."""


def _unscoped(address: str) -> str:
    """`ipaddress` takes any text after a percent sign, and this goes into a configuration."""
    if "%" in address:
        raise ValueError(f"{address[:100]!r} has a scope")
    return address.strip()


def parse_site(gateway: str | None, subnets: tuple[str | None, str | None], ipv6: bool) -> Site:
    example_gateway, *example_subnets = _EXAMPLES[ipv6]
    gateway = (gateway or example_gateway).strip()
    if not _HOST_NAME.fullmatch(gateway):
        try:
            gateway = str(ipaddress.IPv6Address(_unscoped(gateway)))
        except ValueError:
            raise InputError(f"--gateway {gateway[:100]!r} is no address or host name") from None
    try:
        first, second = (
            str(ipaddress.ip_network(_unscoped(given or example)))
            for given, example in zip(subnets, example_subnets, strict=True)
        )
    except ValueError as error:
        raise InputError(f"subnet: {error}") from None
    return Site(gateway, (first, second))


def stock_statement(cell: Cell) -> str:
    if missing := missing_from_stock(cell.suite, cell.settings):
        return f"Stock strongSwan 6.1.0 cannot run this: it lacks {' and '.join(missing)}."
    return "Stock strongSwan 6.1.0 runs this, with its ml plugin or OpenSSL 3.5 for ML-KEM."


@dataclass(frozen=True)
class _Deployed(Endpoint):
    site: Site
    notes: Sequence[str]

    def charon_options(self) -> Options:
        return {k: v for k, v in super().charon_options().items() if k != "dos_protection"}

    def protected_subnet(self, side: Side) -> str:
        return self.site.subnets[SIDES.index(side)]

    def identity(self, side: Side) -> str:
        kind, _, encoded = (identity := super().identity(side)).partition(":#")
        name = bytes.fromhex(encoded).decode("latin-1") if kind == "fqdn" else ""
        return f"@{name}" if _HOST_NAME.fullmatch(name) else identity

    def _connection(self) -> Connection:
        if self.side is INITIATOR:
            general: Options = {"remote_addrs": self.site.gateway, "keyingtries": 0}
            child: Options = {"start_action": "start", "dpd_action": "restart"}
        else:
            general, child = {}, {}
        connection = self.connection(general, child)
        return replace(connection, options=connection.options | {"dpd_delay": "30s"})

    def files(self) -> dict[str, str]:
        cell, stock = self.cell, not missing_from_stock(self.cell.suite, self.cell.settings)
        title = (
            f"The {self.side.role} of {cell.suite.name}, for the link {cell.profile.name}.\n"
            f"{stock_statement(cell)}\n\n"
        )
        credentials = "preinstalled" if self.pins_peer else cell.settings.credentials
        needs = [_NEEDED_FILES[credentials]] * cell.suite.signature.has_keys
        needs += ["the shared secrets in secrets.conf"] * self.has_secrets
        swanctl_header = (
            f"{title}Beside this file it needs {'; and '.join(needs)}.\n"
            "Each id must be a name in that peer's certificate. Run `pqike check` after any change."
        )
        paragraphs = [
            "These settings hold for every connection of the daemon, so the timers must also suit "
            "its slowest other link.",
            *self.notes,
            "To keep your own strongswan.conf, put this into strongswan.d/."
            if stock
            else "The plugins are those of pqike's own build, which is for trials only.",
        ]
        daemon_header = title + "\n\n".join(textwrap.fill(text, _COLUMNS) for text in paragraphs)
        pool = self.site.subnets[0] * self.has_pool
        return {
            "swanctl.conf": templates.swanctl_conf(
                {"pqike": self._connection()}, pool, self.has_secrets, swanctl_header
            ),
            "strongswan.conf": templates.strongswan_conf(
                [] if stock else self.plugins(), self.charon_options(), {}, None, daemon_header
            ),
        }


def issue_trial_keys(
    new_runtime: Callable[[], Runtime], cell: Cell, own: "OwnChain | None"
) -> Credentials:
    """Always new ones: a user's own keys are never copied."""

    async def issue() -> Credentials:
        async with new_runtime() as runtime:
            _, node, _ = await runtime.start_nodes()
            return await credentials_for(node, cell, own and replace(own, keys={}))

    return asyncio.run(issue())


def write_deployment(
    folder: Path, cell: Cell, site: Site, notes: Sequence[str], keys: Credentials | None
) -> None:
    for side in SIDES:
        endpoint = _Deployed(cell, side, site, notes)
        (folder / side.role).mkdir(parents=True)
        for name, text in endpoint.files().items():
            (folder / side.role / name).write_text(text, encoding="utf-8")
        if keys:
            write_private(folder / side.role, endpoint.credential_files(keys))

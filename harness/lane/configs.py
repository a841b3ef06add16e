"""Renders the templates of `swanctl-configs/` into a peer's files."""

from collections.abc import Mapping
from dataclasses import dataclass

import jinja2

from pqike import DATA
from pqike.analysis.model.messages import effective_max_packet
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.chain import default_chain
from pqike.analysis.spec.settings import STOCK_FRAGMENT_SIZE, STOCK_MAX_PACKET, setting_text
from pqike.harness.lane import topology
from pqike.harness.lane.topology import INITIATOR, RESPONDER, Side

SESSION_KEYS_FILE = "ikev2_decryption_table"

# oqs is first so that it serves ML-KEM even where OpenSSL has it too.
# x509 precedes openssl, whose certificate parser does not know our algorithms.
# With "!", a plugin that fails to load stops the program.
_CREDENTIAL_PLUGINS = ("oqs!", "random", "x509", "pem", "pkcs1", "pkcs8", "pubkey", "openssl")

_STRONGSWAN_DEFAULTS = {
    "fragment_size": STOCK_FRAGMENT_SIZE,
    "max_packet": STOCK_MAX_PACKET,
    "retransmit_timeout": 4,
    "retransmit_base": 1.8,
    "retransmit_tries": 5,
    "retransmit_limit": 0,
    "half_open_timeout": 30,
    "cert_cache": True,
    "dos_protection": True,
}

# What lets many handshakes between one pair of daemons each run as if alone.
_CONCURRENCY = {"reuse_ikesa": False, "ikesa_table_size": 4096, "ikesa_table_segments": 16}

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(DATA / "swanctl-configs"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["text"] = setting_text


def pki_conf() -> str:
    return f"pki {{\n load = {' '.join(_CREDENTIAL_PLUGINS)}\n}}\n"


@dataclass(frozen=True)
class PeerConfig:
    cell: Cell
    side: Side
    save_keys: bool = False
    log_level: int = -1

    @property
    def initiate_selector(self) -> dict[str, str]:
        return {"ike": "pqike"} | ({"child": "tunnel"} if self.cell.settings.child_sa else {})

    def plugins(self) -> list[str]:
        return [
            *_CREDENTIAL_PLUGINS,
            *("nonce", "kdf", "constraints"),
            # Unlike the kernel's ESP, this exists on every machine.
            *["kernel-libipsec"] * self.cell.settings.child_sa,
            *("kernel-netlink", "socket-default!", "vici!", "sa-trace!"),
            *["save-keys"] * self.save_keys,
        ]

    def charon_options(self) -> dict[str, object]:
        """Only what differs from strongSwan's defaults."""
        suite, settings = self.cell.suite, self.cell.settings
        values = settings.model_dump() | {"max_packet": effective_max_packet(suite, settings)}
        options = {k: values[k] for k, stock in _STRONGSWAN_DEFAULTS.items() if values[k] != stock}
        if any(exchange.private for exchange in suite.key_exchanges):
            options["accept_private_algs"] = True
        if settings.virtual_ip:
            # An installed address would lengthen the next handshakes' IKE_AUTH.
            options["install_virtual_ip"] = False
        if settings.child_sa:
            options["install_routes"] = False
        return options | _CONCURRENCY

    def plugin_options(self) -> dict[str, dict[str, object]]:
        options: dict[str, dict[str, object]] = {
            "socket-default": {"receive_buffer": self.cell.settings.receive_buffer}
        }
        if self.save_keys:
            options["save-keys"] = {"ike": True, "wireshark_keys": "."}
        return options

    def connection_options(self) -> dict[str, object]:
        settings = self.cell.settings
        # With any other value, INITIAL_CONTACT would destroy the sibling SAs.
        options: dict[str, object] = {"unique": "never"}
        if not settings.mobike:
            options["mobike"] = False
        if settings.virtual_ip and self.side is INITIATOR:
            options["vips"] = "::" if settings.ipv6 else "0.0.0.0"
        if settings.virtual_ip and self.side is RESPONDER:
            options["pools"] = "terminals"
        return options

    def changed_from_stock(self) -> dict[str, object]:
        return {
            "charon.load": " ".join(self.plugins()),
            **{f"charon.{name}": value for name, value in self.charon_options().items()},
            **{
                f"charon.plugins.{plugin}.{name}": value
                for plugin, options in self.plugin_options().items()
                for name, value in options.items()
            },
            "charon.filelog.stderr.default": self.log_level,
            **{f"connection.{name}": value for name, value in self.connection_options().items()},
        }

    def _selector(self, side: Side) -> str:
        settings = self.cell.settings
        if settings.virtual_ip and side is INITIATOR:
            return "dynamic"
        return side.protected_subnet(settings.ipv6)

    def _swanctl_conf(self) -> str:
        settings, chain = self.cell.settings, default_chain()
        other = RESPONDER if self.side is INITIATOR else INITIATOR
        first, *additional = (exchange.name for exchange in self.cell.suite.key_exchanges)
        keywords = [first, *(f"ke{slot}_{name}" for slot, name in enumerate(additional, 1))]
        connection = self.connection_options()
        return _TEMPLATES.get_template("swanctl.conf.j2").render(
            role=self.side.role,
            local_address=self.side.address(settings.ipv6),
            remote_address=other.address(settings.ipv6),
            local_id=getattr(chain, self.side.role).san,
            remote_id=getattr(chain, other.role).san,
            proposal="-".join([settings.cipher_row.proposal, *keywords]),
            connection=connection,
            esp_proposal=settings.child_sa and settings.cipher_row.esp_proposal,
            local_selector=self._selector(self.side),
            remote_selector=self._selector(other),
            pool="pools" in connection and topology.virtual_ip_pool(settings.ipv6),
        )

    def files(self, credentials: Mapping[str, str]) -> dict[str, str]:
        role = self.side.role
        strongswan_conf = _TEMPLATES.get_template("strongswan.conf.j2").render(
            plugins=self.plugins(),
            credential_plugins=_CREDENTIAL_PLUGINS,
            charon=self.charon_options(),
            plugin_options=self.plugin_options(),
            log_level=self.log_level,
        )
        return {
            "strongswan.conf": strongswan_conf,
            "swanctl.conf": self._swanctl_conf(),
            "x509ca/root.pem": credentials["root.pem"],
            f"x509/{role}.pem": credentials[f"{role}.pem"],
            f"private/{role}.key": credentials[f"{role}.key"],
        }

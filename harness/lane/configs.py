"""Renders the templates of `swanctl-configs/` into a peer's files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jinja2

from pqike import DATA
from pqike.analysis.model.certificates import chain_shape
from pqike.analysis.model.messages import effective_max_packet, most_fragments
from pqike.analysis.model.payloads import asks_for_certificates, sends_certificates
from pqike.analysis.spec import der
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.chain import PPK_ID
from pqike.analysis.spec.settings import (
    STOCK_FRAGMENT_SIZE,
    STOCK_MAX_FRAGMENTS,
    STOCK_MAX_PACKET,
    setting_text,
)
from pqike.harness.lane import topology
from pqike.harness.lane.credentials import Credentials
from pqike.harness.lane.topology import INITIATOR, RESPONDER, Side

SESSION_KEYS_FILE = "ikev2_decryption_table"

# oqs is first so that it serves ML-KEM even where OpenSSL has it too.
# x509 precedes openssl, whose certificate parser does not know our algorithms.
# With "!", a plugin that fails to load stops the program.
_CREDENTIAL_PLUGINS = ("oqs!", "random", "x509", "pem", "pkcs1", "pkcs8", "pubkey", "openssl")
_DAEMON_PLUGINS = (*_CREDENTIAL_PLUGINS, "nonce", "kdf", "constraints")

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


def _strongswan_conf(
    plugins: Sequence[str],
    charon: Mapping[str, object],
    plugin_options: Mapping[str, Mapping[str, object]],
    log_level: int = -1,
) -> str:
    return _TEMPLATES.get_template("strongswan.conf.j2").render(
        plugins=plugins,
        credential_plugins=_CREDENTIAL_PLUGINS,
        charon=charon,
        plugin_options=plugin_options,
        log_level=log_level,
    )


def tool_conf(toolbox_task: str = "") -> dict[str, str]:
    """The configuration of `pki`, and of a charon that does one task of the toolbox plugin."""
    plugins = [*_DAEMON_PLUGINS, "ascon", "kernel-netlink", "socket-default", "toolbox!"]
    return {"strongswan.conf": _strongswan_conf(plugins, {}, {"toolbox": {"task": toolbox_task}})}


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
            *_DAEMON_PLUGINS,
            *["ascon!"] * (self.cell.settings.cipher == "ascon128a"),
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
        if any(row.private for row in (*suite.key_exchanges, settings.cipher_row)):
            options["accept_private_algs"] = True
        if (fragments := most_fragments(suite, settings)) > STOCK_MAX_FRAGMENTS:
            options["max_fragments"] = fragments
        if suite.signature.pss:
            options["rsa_pss"] = True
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
        if not sends_certificates(self.cell.suite, settings):
            options["send_cert"] = "never"
        elif chain_shape(self.cell.suite.signature, settings).has_intermediates:
            options["send_cert"] = "always"
        if not asks_for_certificates(self.cell.suite, settings, self.side is INITIATOR):
            options["send_certreq"] = False
        if settings.ppk:
            options |= {"ppk_id": PPK_ID, "ppk_required": True}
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

    @property
    def _other(self) -> Side:
        return RESPONDER if self.side is INITIATOR else INITIATOR

    def _authentication(self) -> tuple[dict[str, str], dict[str, str]]:
        """The local and the remote section, apart from the identities."""
        if not self.cell.suite.signature.has_keys:
            return {"auth": "psk"}, {"auth": "psk"}
        local, remote = {
            "certificate": ({"certs": "own.der"}, {"cacerts": "root.der"}),
            "preinstalled": ({"certs": "own.der"}, {"certs": "peer.der"}),
            "raw-key": ({"pubkeys": "own.der"}, {"pubkeys": "peer.der"}),
        }[self.cell.settings.credentials]
        return {"auth": "pubkey", **local}, {"auth": "pubkey", **remote}

    def _swanctl_conf(self, secret: str) -> str:
        settings, other = self.cell.settings, self._other
        chain = chain_shape(self.cell.suite.signature, settings)
        local, remote = self._authentication()
        first, *additional = (exchange.name for exchange in self.cell.suite.key_exchanges)
        keywords = [first, *(f"ke{slot}_{name}" for slot, name in enumerate(additional, 1))]
        connection = self.connection_options()
        return _TEMPLATES.get_template("swanctl.conf.j2").render(
            local_address=self.side.address(settings.ipv6),
            remote_address=other.seen_as(settings.ipv6, self.cell.profile.nat),
            local=local | {"id": f'"{chain.of(self.side.role).identity}"'},
            remote=remote | {"id": f'"{chain.of(other.role).identity}"'},
            secret=secret,
            proposal="-".join([settings.cipher_row.proposal, *keywords]),
            connection=connection,
            esp_proposal=settings.child_sa and settings.cipher_row.esp_proposal,
            local_selector=self._selector(self.side),
            remote_selector=self._selector(other),
            pool="pools" in connection and topology.virtual_ip_pool(settings.ipv6),
        )

    def _key_files(self, credentials: Credentials) -> dict[str, bytes]:
        """As DER, since vici takes at most 64 KB of a file, and PEM is a third longer."""
        if not self.cell.suite.signature.has_keys:
            return {}
        own, peer = credentials.peers[self.side.role], credentials.peers[self._other.role]
        public = {
            "certificate": {
                "x509/own.der": own.leaf,
                "x509ca/root.der": peer.root,
                **{f"x509ca/ca{n}.der": ca for n, ca in enumerate(own.intermediates)},
            },
            "preinstalled": {"x509/own.der": own.leaf, "x509/peer.der": peer.leaf},
            "raw-key": {
                "pubkey/own.der": der.public_key_info(own.leaf),
                "pubkey/peer.der": der.public_key_info(peer.leaf),
            },
        }[self.cell.settings.credentials]
        return {**public, "private/own.key": own.key}

    def files(self, credentials: Credentials) -> dict[str, str | bytes]:
        return {
            "strongswan.conf": _strongswan_conf(
                self.plugins(), self.charon_options(), self.plugin_options(), self.log_level
            ),
            "swanctl.conf": self._swanctl_conf(credentials.secret),
            **self._key_files(credentials),
        }

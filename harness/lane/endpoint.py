"""What a cell asks of one peer's configuration, on the bench and in a deployment alike."""

from dataclasses import dataclass, field

from pqike.analysis.model.certificates import chain_shape
from pqike.analysis.model.messages import effective_max_packet, most_fragments
from pqike.analysis.model.payloads import asks_for_certificates, sends_certificates
from pqike.analysis.spec import der
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.chain import PPK_ID
from pqike.analysis.spec.settings import STOCK_MAX_FRAGMENTS, STRONGSWAN_DEFAULTS
from pqike.harness.lane import templates
from pqike.harness.lane.credentials import Credentials
from pqike.harness.lane.templates import Connection, Options
from pqike.harness.lane.topology import INITIATOR, RESPONDER, Side


@dataclass(frozen=True)
class Endpoint:
    cell: Cell
    side: Side
    file_prefix: str = field(default="", kw_only=True)
    """Lets one daemon hold the keys of two cells."""

    @property
    def other(self) -> Side:
        return RESPONDER if self.side is INITIATOR else INITIATOR

    def plugins(self) -> list[str]:
        return [
            *templates.DAEMON_PLUGINS,
            *["ascon!"] * (self.cell.settings.cipher == "ascon128a"),
            # Unlike the kernel's ESP, this exists on every machine.
            *["kernel-libipsec"] * self.cell.settings.child_sa,
            *("kernel-netlink", "socket-default!", "vici!"),
        ]

    def charon_options(self) -> Options:
        """Only what differs from strongSwan's defaults."""
        suite, settings = self.cell.suite, self.cell.settings
        values = settings.model_dump() | {"max_packet": effective_max_packet(suite, settings)}
        options = {k: values[k] for k, stock in STRONGSWAN_DEFAULTS.items() if values[k] != stock}
        if any(row.private for row in (*suite.key_exchanges, settings.cipher_row)):
            options["accept_private_algs"] = True
        if (fragments := most_fragments(suite, settings)) > STOCK_MAX_FRAGMENTS:
            options["max_fragments"] = fragments
        if suite.signature.pss:
            options["rsa_pss"] = True
        return options

    def connection_options(self) -> Options:
        """Only what differs from strongSwan's defaults."""
        settings, options = self.cell.settings, Options()
        if not sends_certificates(self.cell.suite, settings):
            options["send_cert"] = "never"
        elif chain_shape(self.cell.suite.signature, settings).sent_unasked:
            options["send_cert"] = "always"
        if not asks_for_certificates(self.cell.suite, settings, self.side is INITIATOR):
            options["send_certreq"] = False
        if settings.ppk:
            options |= {"ppk_id": PPK_ID, "ppk_required": True}
        if not settings.mobike:
            options["mobike"] = False
        if settings.virtual_ip and self.side is INITIATOR:
            options["vips"] = "::" if settings.ipv6 else "0.0.0.0"
        if self.has_pool:
            options["pools"] = "terminals"
        return options

    @property
    def has_pool(self) -> bool:
        return self.cell.settings.virtual_ip and self.side is not INITIATOR

    @property
    def pins_peer(self) -> bool:
        """Whether it holds the other's leaf, and trusts that in place of a root."""
        settings = self.cell.settings
        peer = chain_shape(self.cell.suite.signature, settings).of(self.other.role)
        return settings.credentials == "certificate" and peer.self_signed

    def identity(self, side: Side) -> str:
        return chain_shape(self.cell.suite.signature, self.cell.settings).of(side.role).identity

    def protected_subnet(self, side: Side) -> str:
        return side.protected_subnet(self.cell.settings.ipv6)

    def _selector(self, side: Side) -> str:
        dynamic = self.cell.settings.virtual_ip and side is INITIATOR
        return "dynamic" if dynamic else self.protected_subnet(side)

    def _with_key_exchanges(self, cipher: str) -> str:
        first, *additional = (exchange.name for exchange in self.cell.suite.key_exchanges)
        return "-".join([cipher, first, *(f"ke{n}_{name}" for n, name in enumerate(additional, 1))])

    def _authentication(self) -> tuple[Options, Options]:
        """The local and the remote section, apart from the identities."""
        if not self.cell.suite.signature.has_keys:
            return {"auth": "psk"}, {"auth": "psk"}
        trusted = {"certs": "peer.crt"} if self.pins_peer else {"cacerts": "root.crt"}
        local, remote = {
            "certificate": ({"certs": "own.crt"}, trusted),
            "preinstalled": ({"certs": "own.crt"}, {"certs": "peer.crt"}),
            "raw-key": ({"pubkeys": "own.pub"}, {"pubkeys": "peer.pub"}),
        }[self.cell.settings.credentials]
        own, other = (
            {k: self.file_prefix + file for k, file in end.items()} for end in (local, remote)
        )
        return {"auth": "pubkey", **own}, {"auth": "pubkey", **other}

    def connection(self, addresses: Options, child: Options | None = None) -> Connection:
        cipher, (local, remote) = self.cell.settings.cipher_row, self._authentication()
        tunnel: Options = {
            # IKE_AUTH leaves the key exchanges out; they are for rekeying.
            "esp_proposals": self._with_key_exchanges(cipher.esp_proposal),
            "local_ts": self._selector(self.side),
            "remote_ts": self._selector(self.other),
        }
        general = {
            "version": 2,
            **addresses,
            "proposals": self._with_key_exchanges(cipher.proposal),
        }
        return Connection(
            general | self.connection_options(),
            local | {"id": f'"{self.identity(self.side)}"'},
            remote | {"id": f'"{self.identity(self.other)}"'},
            tunnel | (child or {}) if self.cell.settings.child_sa else {},
        )

    @property
    def has_secrets(self) -> bool:
        return self.cell.settings.ppk or not self.cell.suite.signature.has_keys

    def credential_files(self, credentials: Credentials) -> dict[str, str | bytes]:
        secrets: dict[str, Options] = {}
        if not self.cell.suite.signature.has_keys:
            secrets["ike"] = {"secret": f"0x{credentials.secret[:64]}"}
        if self.cell.settings.ppk:
            secrets["ppk"] = {"id": PPK_ID, "secret": f"0x{credentials.secret[64:]}"}
        shared = {"secrets.conf": templates.secrets_conf(secrets)} if secrets else {}
        return {**shared, **self._key_files(credentials)}

    def _key_files(self, credentials: Credentials) -> dict[str, bytes]:
        """As DER, since vici takes at most 64 KB of a file, and PEM is a third longer."""
        if not self.cell.suite.signature.has_keys:
            return {}
        own, peer = credentials.peers[self.side.role], credentials.peers[self.other.role]
        public = {
            "certificate": {
                "x509/own.crt": own.leaf,
                "x509/peer.crt" if self.pins_peer else "x509ca/root.crt": peer.root,
                **{f"x509ca/ca{n}.crt": ca for n, ca in enumerate(own.intermediates)},
            },
            "preinstalled": {"x509/own.crt": own.leaf, "x509/peer.crt": peer.leaf},
            "raw-key": {
                "pubkey/own.pub": der.public_key_info(own.leaf),
                "pubkey/peer.pub": der.public_key_info(peer.leaf),
            },
        }[self.cell.settings.credentials]
        files = {**public, "private/own.key": own.key}
        return {name.replace("/", f"/{self.file_prefix}"): data for name, data in files.items()}

"""The daemon and connection settings that a cell can vary."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from pqike.analysis.spec import documents, units
from pqike.analysis.spec.catalogue import CIPHERS, Cipher, require
from pqike.analysis.spec.chain import SAME, ChainShape, canonical_chain

STOCK_FRAGMENT_SIZE = 1280
STOCK_MAX_PACKET = 10_000
STOCK_MAX_FRAGMENTS = 255
STRONGSWAN_DEFAULTS = {
    "fragment_size": STOCK_FRAGMENT_SIZE,
    "max_packet": STOCK_MAX_PACKET,
    "retransmit_timeout": 4.0,
    "retransmit_base": 1.8,
    "retransmit_tries": 5,
    "retransmit_limit": 0,
    "half_open_timeout": 30,
    "cert_cache": True,
    "dos_protection": True,
}
MOST_TRIES = 60
_MAX_GIVE_UP_S = 3600

_Seconds = Annotated[float, BeforeValidator(units.seconds)]
_WholeSeconds = Annotated[int, BeforeValidator(units.seconds)]
_CipherName = Annotated[str, AfterValidator(lambda text: require(CIPHERS, "cipher", text).name)]
_OwnChain = Annotated[
    ChainShape | None,
    # In cells.csv it is JSON, so that a results folder has all that the model needs.
    BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value),
    PlainSerializer(lambda shape: shape and shape.model_dump_json()),
]


def _speed_pct(value: object) -> object:
    """Users write the unit, and a results folder has the bare number."""
    return units.percent(value) if isinstance(value, str) else value


class Settings(documents.Document):
    """The defaults are the conditions of Mutlugun et al., with strongSwan's own timers."""

    cipher: _CipherName = Field(
        default="aes256-sha256", description="The cipher and PRF of the IKE SA"
    )
    fragment_size: int = Field(
        default=1480, ge=256, le=9000, description="Largest IP packet of a fragment"
    )
    max_packet: int = Field(
        default=0,
        ge=0,
        le=4_000_000,
        description="Largest message accepted; 0 fits it to the suite",
    )
    retransmit_timeout: _Seconds = Field(
        default=4.0, ge=0.01, le=600, description="Seconds until the first retransmission"
    )
    retransmit_base: float = Field(
        default=1.8, ge=1, le=10, description="Growth of each further wait"
    )
    retransmit_tries: int = Field(
        default=5, ge=0, le=MOST_TRIES, description="Retransmissions before giving up"
    )
    retransmit_limit: _WholeSeconds = Field(
        default=0,
        ge=0,
        le=_MAX_GIVE_UP_S,
        description="Longest wait in whole seconds; 0 for no limit",
    )
    half_open_timeout: _WholeSeconds = Field(
        default=30,
        ge=1,
        le=_MAX_GIVE_UP_S,
        description="Whole seconds the responder waits for IKE_AUTH",
    )
    chain: Annotated[str, AfterValidator(canonical_chain)] = Field(
        default=SAME, description="The scheme of each CA from the root down, joined by +"
    )
    credentials: Literal["certificate", "preinstalled", "raw-key"] = Field(
        default="certificate", description="certificate (sent), preinstalled or raw-key"
    )
    certs: _OwnChain = Field(default=None, description="The user's own chain; set by --certs")
    ppk: bool = Field(default=False, description="Mix in a pre-shared key (RFC 8784)")
    cert_cache: bool = Field(default=True, description="Verify a certificate's signature only once")
    ipv6: bool = Field(default=False, description="Run over IPv6")
    mobike: bool = Field(default=True, description="Announce MOBIKE, which also moves to port 4500")
    virtual_ip: bool = Field(default=False, description="Request a virtual IP address")
    child_sa: bool = Field(default=False, description="Set up a CHILD_SA in IKE_AUTH")
    dos_protection: bool = Field(
        default=False, description="Cookies and blocking, as in production"
    )
    receive_buffer: int = Field(
        default=4 * 1024 * 1024,
        ge=1024,
        le=256 * 1024 * 1024,
        description="Bytes for each IKE socket",
    )
    cpu_limit: Annotated[float, BeforeValidator(_speed_pct)] = Field(
        default=100.0, ge=1, description="The speed of the constrained end's CPU, such as 25%"
    )
    constrained: Literal["initiator", "responder"] = Field(
        default="initiator", description="The end that cpu_limit and --load apply to"
    )
    load: str = Field(default="", description="A command beside the daemon; set by --load")

    @property
    def slowdowns(self) -> tuple[float, float]:
        """Of the initiator's CPU and the responder's."""
        pair = 100 / self.cpu_limit, 1.0
        return pair if self.constrained == "initiator" else (pair[1], pair[0])

    @property
    def cipher_row(self) -> Cipher:
        return CIPHERS[self.cipher]

    def send_times_ms(self) -> list[int]:
        """When a request is sent, counted from the first time; last, when it is given up."""
        times = [0]
        for attempt in range(self.retransmit_tries + 1):
            # The same arithmetic as retransmission_timeout() in strongSwan's task_manager.c.
            wait = min(self.retransmit_timeout * 1000.0 * self.retransmit_base**attempt, 2**32 - 1)
            times.append(times[-1] + int(min(wait, self.retransmit_limit * 1000 or wait)))
        return times

    def model_post_init(self, context: object) -> None:
        if 0 < self.max_packet < STOCK_MAX_PACKET:
            raise ValueError(
                f"max_packet is {self.max_packet}, but it must be 0 or at least {STOCK_MAX_PACKET}"
            )
        give_up_s = self.send_times_ms()[-1] / 1000
        if give_up_s > _MAX_GIVE_UP_S:
            raise ValueError(
                f"the retransmission timers give up after {give_up_s:.4g} s, but the limit is "
                f"{_MAX_GIVE_UP_S} s; lower retransmit_tries or set retransmit_limit"
            )

    def changed(self) -> dict[str, object]:
        return self.model_dump(exclude_defaults=True)


# An experiment file cannot name a command to run.
SETTABLE = {k: field for k, field in Settings.model_fields.items() if k not in ("certs", "load")}


def settings_of(row: Mapping[str, Any]) -> Settings:
    """From a row of cells.csv."""
    return Settings(**{name: row[name] for name in Settings.model_fields if name in row})


def setting_text(value: object) -> str:
    """A value as users type it and as strongSwan reads it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return units.plain(value) if isinstance(value, float) else str(value)

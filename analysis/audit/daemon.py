"""The values of strongswan.conf that decide sizes and times, read as strongSwan reads them."""

import re
from dataclasses import dataclass, field

from pydantic import Field

from pqike.analysis.audit.syntax import Section
from pqike.analysis.spec.catalogue import Cipher
from pqike.analysis.spec.settings import MOST_TRIES, STRONGSWAN_DEFAULTS, Settings
from pqike.errors import InputError

# What the model can follow. strongSwan itself has no limits.
_RANGES = {
    "fragment_size": (0, 65_535),
    "fragment_size_v4": (0, 65_535),
    "fragment_size_v6": (0, 65_535),
    "max_packet": (1, 2**31),
    "retransmit_timeout": (0.001, 3600),
    "retransmit_base": (1, 10),
    "retransmit_tries": (0, 4 * MOST_TRIES),
    "retransmit_limit": (0, 86_400),
    "retransmit_jitter": (0, 100),
    "half_open_timeout": (1, 2**20),
}
_LEAST_FRAGMENT_SIZE = 200
_WHOLE, _DECIMAL = r"\+?\d{1,10}|0x[0-9a-fA-F]{1,8}", r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"


class ConfiguredSettings(Settings):
    """Settings beyond the bench's own limits and ciphers; made by `model_construct`."""

    actual_cipher: Cipher = Field(exclude=True)

    @property
    def cipher_row(self) -> Cipher:
        return self.actual_cipher

    def model_post_init(self, context: object) -> None:
        pass


@dataclass
class Daemon:
    values: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    rsa_pss: bool = False
    accept_private_algs: bool = False

    def get(self, name: str) -> float:
        return self.values.get(name, STRONGSWAN_DEFAULTS.get(name, 0))

    def fragment_size(self, ipv6: bool) -> int:
        """As determine_fragment_size() in ike_sa.c."""
        own = self.get("fragment_size_v6" if ipv6 else "fragment_size_v4")
        return int(own or self.get("fragment_size") or (1280 if ipv6 else 576))


def read_daemon(top: Section) -> Daemon:
    charon = top["charon-systemd"] + top["charon"]
    daemon = Daemon(
        rsa_pss=charon.flag("rsa_pss", False),
        accept_private_algs=charon.flag("accept_private_algs", False),
    )
    if not charon:
        daemon.problems.append("strongswan.conf has no section charon, so the defaults hold")
    for name, (least, most) in _RANGES.items():
        if not (value := charon.value(name)):
            continue
        decimal = isinstance(daemon.get(name), float)
        if not re.fullmatch(_DECIMAL if decimal else _WHOLE, value.text, re.ASCII):
            daemon.problems.append(
                f"{value.where}: {name} is not a plain {'' if decimal else 'whole '}number, "
                f"so strongSwan ignores it and takes {daemon.get(name):g}"
            )
            continue
        base = 16 if value.text.startswith("0x") else 10
        number = float(value.text) if decimal else int(value.text, base)
        least = _LEAST_FRAGMENT_SIZE if name.startswith("fragment_size") and number else least
        if not least <= number <= most:
            raise InputError(
                f"{value.where}: {name} is {number:g}, but pqike follows only {least} to {most}"
            )
        daemon.values[name] = number
    for name in _RANGES:
        own, general = top["charon-systemd"].text(name), top["charon"].text(name)
        if own and own != general:
            daemon.problems.append(f"{name} is taken from charon-systemd; plain charon differs")
    return daemon

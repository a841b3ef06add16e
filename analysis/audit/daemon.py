"""What strongswan.conf says about sizes, times and plugins, read as strongSwan reads it."""

import re
from dataclasses import dataclass, field

from pydantic import Field

from pqike.analysis.audit.keywords import Needs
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
_FLAGS = {
    **dict.fromkeys(("rsa_pss", "accept_private_algs", "send_vendor_id", "cisco_flexvpn"), False),
    **dict.fromkeys(("hash_and_url", "reject_trusted_end_entity"), False),
    **dict.fromkeys(("signature_authentication", "signature_authentication_constraints"), True),
    **dict.fromkeys(("multiple_authentication", "follow_redirects"), True),
    "prefer_configured_proposals": True,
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
    flags: dict[str, bool] = field(default_factory=_FLAGS.copy)
    rdn_matching: str = ""
    gives_attributes: bool = False
    """Whether it adds DNS servers or the like to a virtual IP."""
    plugins: frozenset[str] | None = None
    """None where the file leaves them to the build."""

    @property
    def allows_private_ids(self) -> bool:
        return self.flags["accept_private_algs"] or self.flags["send_vendor_id"]

    def lacks(self, needs: Needs) -> frozenset[str] | None:
        """A group of plugins of which none is loaded."""
        loaded = self.plugins
        return next((g for g in needs if not g or (loaded is not None and not g & loaded)), None)

    def get(self, name: str) -> float:
        return self.values.get(name, STRONGSWAN_DEFAULTS.get(name, 0))

    def fragment_size(self, ipv6: bool) -> int:
        """As determine_fragment_size() in ike_sa.c."""
        own = self.get("fragment_size_v6" if ipv6 else "fragment_size_v4")
        return int(own or self.get("fragment_size") or (1280 if ipv6 else 576))


def _loaded_plugins(charon: Section) -> frozenset[str] | None:
    """As modular_pluginlist() in plugin_loader.c. A number in `load` is a priority."""
    sections, modular = charon["plugins"], charon.flag("load_modular", False)
    names = [name for name, _ in sections.sections()] if modular else charon.text("load").split()
    loaded = frozenset(
        name
        for name in (name.removesuffix("!") for name in names)
        if re.fullmatch(r"-?[1-9]\d*", sections[name].text("load"))
        or sections[name].flag("load", not modular)
    )
    return loaded or None


def read_daemon(top: Section) -> Daemon:
    charon = top["charon-systemd"] + top["charon"] + top["libstrongswan"]
    daemon = Daemon(
        flags={name: charon.flag(name, default) for name, default in _FLAGS.items()},
        rdn_matching=charon.text("rdn_matching"),
        gives_attributes=any(charon.text(name) for name in ("dns1", "dns2", "nbns1", "nbns2"))
        or any(name != "load" for name, _ in charon["plugins"]["attr"].values()),
        plugins=_loaded_plugins(charon),
    )
    if not charon:
        daemon.problems.append("strongswan.conf has no section charon, so the defaults hold")
    if charon.flag("load_modular", False) and not daemon.plugins:
        daemon.problems.append(
            "strongswan.conf loads no plugin; without its folder strongswan.d/, the plugins and "
            "the settings there are assumed"
        )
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

"""The options for which strongSwan discards a connection (load_conns.c and vici_config.c)."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial

from pqike.analysis.audit import addresses
from pqike.analysis.audit.identity import parse_identity
from pqike.analysis.audit.proposal import DEFAULT, Protocol, parse_proposal
from pqike.analysis.audit.syntax import Section
from pqike.analysis.spec.settings import STRONGSWAN_DEFAULTS
from pqike.errors import InputError

Rule = Callable[[str], object]
"""Raises an InputError for a value that strongSwan refuses."""

_NUMBER = r"(?: *[-+]?(?:0x[0-9a-f]+|0[0-7]*|[1-9][0-9]*))?"
_ACTION = r" *(?:none|trap|start)? *"


def _matching(pattern: str, takes: str, flags: int = re.IGNORECASE) -> Rule:
    def rule(text: str) -> None:
        if not re.fullmatch(pattern, text, flags):
            raise InputError(f"it takes {takes}")

    return rule


def _parsed_by(parse: Callable[[str], object], takes: str) -> Rule:
    def rule(text: str) -> None:
        try:
            parse(text)
        except ValueError:
            raise InputError(f"it takes {takes}") from None

    return rule


def _one_of(*words: str) -> Rule:
    return _matching("|".join(words), f"{', '.join(words[:-1])} or {words[-1]}")


def _list_of(rule: Rule) -> Rule:
    return lambda text: [rule(item.strip(" ")) for item in text.split(",") if item.strip(" ")]


def _proposal(protocol: Protocol, text: str) -> None:
    if text.lower() != DEFAULT:
        parse_proposal(text, protocol)


def _text(text: str) -> None:
    pass


def _rules(rule: Rule, names: str) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


_YES_OR_NO = "yes|no|true|false|enabled|disabled|1|0"
_FLAG = _matching(_YES_OR_NO, "yes or no")
_WHOLE = _matching(_NUMBER, "a whole number")
_TIME = _matching(f"{_NUMBER} *[smhd]?", "a whole number with one of s, m, h or d, such as 90m")
_INTERFACE_ID = _matching(f"%unique(-dir)?|{_NUMBER}", "a number, %unique or %unique-dir")
_IDENTITY = _parsed_by(parse_identity, "an identity, or a valid regular expression")
_SELECTOR = _parsed_by(
    addresses.selector, "subnets or ranges with commas between them, such as 10.1.0.0/16[tcp/443]"
)
# These name files, which are judged where they are opened.
_FILE_LISTS = ("certs", "cacerts", "pubkeys")


@dataclass(frozen=True)
class _Kind:
    title: str
    options: Mapping[str, Rule] = field(default_factory=dict)
    sections: Mapping[str, "_Kind"] = field(default_factory=dict)
    """By a pattern for the section's name."""


_CERTIFICATE = _Kind("a certificate", {**_rules(_text, "handle module file"), "slot": _WHOLE})
_ROUND = _Kind(
    "local or remote",
    {
        "auth": _matching(
            r"(ike:|pubkey|rsa|ecdsa|(?i:xauth|eap)).*|(?i:psk)",
            "pubkey, psk or eap-METHOD; constraints start with pubkey, rsa, ecdsa or ike:",
            flags=0,
        ),
        **_rules(_IDENTITY, "id ca_id aaa_id eap_id xauth_id"),
        **dict.fromkeys((*_FILE_LISTS, "cert_policy"), _text),
        "groups": _list_of(_IDENTITY),
        "revocation": _one_of("strict", "ifuri", "relaxed"),
        "round": _WHOLE,
    },
    {"(ca)?cert.*": _CERTIFICATE},
)
_CHILD = _Kind(
    "a child",
    {
        "esp_proposals": _list_of(partial(_proposal, "esp")),
        "ah_proposals": _list_of(partial(_proposal, "ah")),
        **_rules(_list_of(_SELECTOR), "local_ts remote_ts"),
        **_rules(_text, "updown interface label"),
        **_rules(_FLAG, "hostaccess policies policies_fwd_out ipcomp mark_in_sa sha256_96"),
        **_rules(_FLAG, "copy_df copy_ecn icmp"),
        **_rules(_WHOLE, "replay_window reqid priority rekey_packets life_packets rand_packets"),
        **_rules(_TIME, "rekey_time life_time rand_time inactivity"),
        **_rules(
            _matching(f"{_NUMBER} *[kmg]?", "a whole number with one of K, M or G"),
            "rekey_bytes life_bytes rand_bytes",
        ),
        **_rules(
            _matching(
                rf"restart|route|clear|{_ACTION}(\|{_ACTION})*",
                "none, clear, trap, start, restart or trap|start",
            ),
            "dpd_action start_action close_action",
        ),
        **_rules(
            _matching(
                f"(%unique(-dir)?|{_NUMBER})(/{_NUMBER})?", "a number or %unique, and a mask"
            ),
            "mark_in mark_out",
        ),
        **_rules(
            _matching(f"(%same|{_NUMBER})(/{_NUMBER})?", "a number or %same, and a mask"),
            "set_mark_in set_mark_out",
        ),
        **_rules(_INTERFACE_ID, "if_id_in if_id_out"),
        "mode": _one_of("tunnel", "transport", "transport_proxy", "iptfs", "beet", "pass", "drop"),
        "tfc_padding": _matching(f"(?-i:mtu)|{_NUMBER}", "a number or mtu"),
        "hw_offload": _one_of("no", "yes", "crypto", "packet", "auto"),
        "copy_dscp": _one_of("out", "in", "yes", "no"),
        "label_mode": _one_of("system", "simple", "selinux"),
        "per_cpu_sas": _matching(f"encap|{_YES_OR_NO}", "yes, no or encap"),
    },
)
_CONNECTION = _Kind(
    "a connection",
    {
        "proposals": _list_of(partial(_proposal, "ike")),
        "vips": _list_of(_parsed_by(addresses.host, "addresses such as 0.0.0.0 or ::")),
        **_rules(_text, "local_addrs remote_addrs pools ppk_id"),
        **_rules(_FLAG, "aggressive pull encap mobike send_certreq ppk_required"),
        **_rules(_WHOLE, "version keyingtries local_port remote_port"),
        **_rules(_TIME, "dpd_delay dpd_timeout reauth_time rekey_time over_time rand_time"),
        **_rules(_INTERFACE_ID, "if_id_in if_id_out"),
        "dscp": _matching(" *[-+]?[01]+", "six binary digits"),
        "fragmentation": _one_of("yes", "accept", "force", "no"),
        "childless": _one_of("allow", "prefer", "force", "never"),
        "send_cert": _one_of("ifasked", "always", "never"),
        "ocsp": _one_of("reply", "request", "both", "never"),
        "unique": _one_of("no", "never", "keep", "replace"),
        # Only a build with the mediation extension has these.
        **_rules(_text, "mediated_by mediation_peer"),
        "mediation": _FLAG,
    },
    {"children": _Kind("children", sections={".*": _CHILD}), "(local|remote).*": _ROUND},
)
_AUTHORITY = _Kind(
    "an authority",
    {**_CERTIFICATE.options, **_rules(_text, "cacert cert_uri_base crl_uris ocsp_uris")},
)
_ADDRESSES = _list_of(_parsed_by(addresses.address_range, "addresses with commas between them"))
_POOL = _Kind(
    "a pool",
    {
        "addrs": _parsed_by(addresses.address_range, "one subnet or range"),
        **_rules(_ADDRESSES, "address dns nbns dhcp netmask server subnet p_cscf"),
        **_rules(_ADDRESSES, "split_include split_exclude"),
    },
)
_ELSEWHERE = {
    **{name: kind.title for kind in (_ROUND, _CHILD, _CONNECTION) for name in kind.options},
    **dict.fromkeys(STRONGSWAN_DEFAULTS, "strongswan.conf"),
    "secret": "the section secrets",
}


def _unknown(name: str, kind: _Kind) -> str:
    message = f"{name[:60]} is no option of {kind.title}"
    if name in _ELSEWHERE:
        return f"{message}, and belongs in {_ELSEWHERE[name]}"
    nearest = get_close_matches(name[:60].lower(), kind.options, n=1)
    return f"{message}; the nearest is {nearest[0]}" if nearest else message


def _faults(section: Section, kind: _Kind) -> Iterator[str]:
    # strongSwan passes over values that stand directly in `children`.
    for name, value in section.values() if kind.options else ():
        if kind is _POOL and re.match("0*[1-9]", name):
            continue  # An attribute may go by its number, with any value.
        if name not in kind.options:
            yield f"{value.where}: {_unknown(name, kind)}"
        elif name not in (*_FILE_LISTS, "cacert") and not (
            value.text.isascii() and value.text.isprintable()
        ):
            yield f"{value.where}: {name} has a character that is not printable ASCII"
        else:
            try:
                kind.options[name](value.text)
            except InputError as error:
                yield f"{value.where}: {name}: {error}"
    # It also passes over sections inside a child or a certificate.
    for name, inner in section.sections() if kind.sections else ():
        fitting = (k for pattern, k in kind.sections.items() if re.fullmatch(pattern, name.lower()))
        if not (inner_kind := next(fitting, None)):
            yield f"{inner.where}: {name[:60]} is no section of {kind.title}"
        elif inner_kind is _CERTIFICATE and bool(inner.text("file")) == bool(inner.text("handle")):
            yield f"{inner.where}: {name[:60]} needs either file or handle"
        else:
            yield from _faults(inner, inner_kind)


def discarding_faults(connection: Section) -> list[str]:
    """All of them, where swanctl names only the first. Values are never quoted."""
    return list(_faults(connection, _CONNECTION))


def blocking_faults(top: Section) -> Iterator[str]:
    """Those at which `swanctl --load-all` stops before it loads any connection (load_all.c)."""
    for name, authority in top["authorities"].sections():
        yield from _faults(authority, _AUTHORITY)
        if not any(map(authority.text, ("cacert", "file", "handle"))):
            yield f"{authority.where}: the authority {name[:60]} has no cacert"
    for name, pool in top["pools"].sections():
        yield from _faults(pool, _POOL)
        if not pool.text("addrs"):
            yield f"{pool.where}: the pool {name[:60]} has no addrs"

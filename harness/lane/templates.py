"""Renders the templates of `swanctl-configs/`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jinja2

from pqike import DATA
from pqike.analysis.spec.settings import setting_text

Options = dict[str, object]

# oqs is first so that it serves ML-KEM even where OpenSSL has it too.
# x509 precedes openssl, whose certificate parser does not know our algorithms.
# With "!", a plugin that fails to load stops the program.
_CREDENTIAL_PLUGINS = ("oqs!", "random", "x509", "pem", "pkcs1", "pkcs8", "pubkey", "openssl")
DAEMON_PLUGINS = (*_CREDENTIAL_PLUGINS, "nonce", "kdf", "constraints")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(DATA / "swanctl-configs"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
_TEMPLATES.filters["text"] = setting_text


@dataclass(frozen=True)
class Connection:
    options: Options
    local: Options
    remote: Options
    child: Options


def _lines(header: str) -> list[str]:
    """Each becomes a comment, whatever line breaks a user's name has brought in."""
    return header.splitlines()


def strongswan_conf(
    plugins: Sequence[str],
    charon: Options,
    plugin_options: Mapping[str, Options],
    log_level: int | None = -1,
    header: str = "",
) -> str:
    return _TEMPLATES.get_template("strongswan.conf.j2").render(
        header=_lines(header),
        plugins=plugins,
        credential_plugins=_CREDENTIAL_PLUGINS,
        charon=charon,
        plugin_options=plugin_options,
        log_level=log_level,
    )


def swanctl_conf(
    connections: Mapping[str, Connection], pool: str, has_secrets: bool, header: str = ""
) -> str:
    return _TEMPLATES.get_template("swanctl.conf.j2").render(
        header=_lines(header), connections=connections, pool=pool, has_secrets=has_secrets
    )


def secrets_conf(secrets: Mapping[str, Options]) -> str:
    return _TEMPLATES.get_template("secrets.conf.j2").render(secrets=secrets)


def tool_conf(toolbox_task: str = "") -> dict[str, str]:
    """The configuration of `pki`, and of a charon that does one task of the toolbox plugin."""
    plugins = [*DAEMON_PLUGINS, "ascon", "kernel-netlink", "socket-default", "toolbox!"]
    return {"strongswan.conf": strongswan_conf(plugins, {}, {"toolbox": {"task": toolbox_task}})}

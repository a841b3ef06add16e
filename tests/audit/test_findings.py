"""What `check` says, and how. That the daemon agrees is in test_against_strongswan.py."""

import csv
import datetime
import io
import json
import re

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from pqike.analysis.audit import link
from pqike.analysis.audit.check import check_configuration
from pqike.analysis.link.definition import CLEAN
from pqike.analysis.spec.experiment import Selection, resolve_experiment
from tests.audit import pki
from tests.support import pqike

PROPOSAL = "aes256gcm16-prfsha384-x25519-ke1_mlkem768"
SITE = f"""connections {{
    site {{
        remote_addrs = 192.0.2.2
        proposals = {PROPOSAL}
        local {{
            certs = own.pem
            id = initiator.pqike.test
        }}
        remote {{
            auth = pubkey
        }}
        children {{ net {{ esp_proposals = aes256gcm16 }} }}
    }}
}}
"""
ADDRESS = "remote_addrs = 192.0.2.2"


def profile(**selection):
    return resolve_experiment(None, Selection(suites=["x25519/psk"], **selection)).cells[0].profile


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.issue("ed25519")
        self.write("swanctl.conf", SITE)
        self.write("strongswan.conf", "charon {\n}\n")

    def write(self, name, content):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def issue(self, kind, **options):
        self.made = pki.chains(kind, **options)
        self.write("x509/own.pem", self.made.leaves["initiator"].pem)
        self.write("x509ca/root.pem", self.made.root.pem)

    def edit(self, old, new):
        text = (self.folder / "swanctl.conf").read_text()
        assert old in text
        self.write("swanctl.conf", text.replace(old, new))

    def add(self, option):
        self.edit(ADDRESS, f"{ADDRESS}\n{option}")

    def check(self, on=CLEAN):
        files = self.folder / "swanctl.conf", self.folder / "strongswan.conf"
        checked, self.general = check_configuration(*files, on, None)
        return checked[-1] if checked else None

    def said(self, severity, on=CLEAN):
        checked = self.check(on)
        findings = [*self.general, *(checked.findings if checked else [])]
        return "\n".join(f.message for f in findings if f.severity == severity)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_a_sound_configuration_draws_no_error_or_warning(site):
    assert (site.said("error"), site.said("warning")) == ("", "")
    assert (site.check().connects, site.check().left_out) == (True, [])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (ADDRESS, "fragment_size = 1280", ":3: fragment_size is no option .* in strongswan.conf"),
        (ADDRESS, "rekey_tim = 4h", ":3: rekey_tim is no option .* nearest is rekey_time"),
        (ADDRESS, "secret = hunter2", ":3: secret is no option .* the section secrets"),
        (ADDRESS, "mobike = hunter2", ":3: mobike: it takes yes or no"),
        ("children {", "child {", ":12: child is no section of a connection"),
        ("x25519", "modp3076", ":4: proposals: 'modp3076' is no keyword"),
        ("auth = pubkey", "auth = mldsa65", ":10: auth: it takes pubkey"),
        ("net {", "net { local_ts = 10.1.0.0/16 10.2.0.0/16\n", ":12: local_ts: it takes subnets"),
    ],
)
def test_a_discarded_connection_is_named_with_its_line(site, old, new, message):
    site.edit(old, new)
    site.write(
        "swanctl.conf", (site.folder / "swanctl.conf").read_text() + SITE.replace("site", "b")
    )
    done = pqike("check", site.folder / "swanctl.conf", "--format=json")
    assert done.returncode == 2
    assert re.search(f"{message}.*discards the connection site", done.stderr)
    assert "hunter2" not in done.stdout + done.stderr
    connections = json.loads(done.stdout)["connections"]
    assert [(c["loads"], c["connects"]) for c in connections] == [(False, False), (True, True)]


@pytest.mark.parametrize(
    ("old", "new", "severity", "message", "connects"),
    [
        ("mlkem768", "mlkem768-ke2_mlkem768", "error", "repeats the key exchange mlkem768", False),
        ("mlkem768", "mlkem768-ke2_mlkem768, default", "error", "really chosen is classical", True),
        ("mlkem768", "bikel1", "error", "bikel1 has a private ID", False),
        ("gcm16-prf", "gmac-prf", "error", "aes256gmac is GMAC", False),
        ("initiator.pqike.test", "192.0.2.1", "error", "local id 192.0.2.1 is neither", False),
        ("certs =", "auth = pubkey-sha384\ncerts =", "error", "local auth .* excludes", False),
        ("= pubkey", "= pubkey-sha384", "error", "remote auth .* excludes", False),
        ("= pubkey", "= ike:mldsa87", "warning", "ignores ike:mldsa87", True),
        ("= pubkey", "= pubkey\nrevocation = strict", "error", "revocation = strict, but", False),
        ("= pubkey", "= xauth", "error", "is for IKEv1", False),
        (ADDRESS, f"{ADDRESS}\nlocal_addrs = ::1", "error", "no IP version in common", False),
        (ADDRESS, "pools = lan", "warning", "the pool lan is not in", True),
        (ADDRESS, "version = 0", "warning", "also admits IKEv1", True),
        ("= aes256gcm16 ", "= null-sha256 ", "error", "child net: null is NULL encryption", True),
        ("= aes256gcm16 ", "= aes256gmac ", "error", "aes256gmac is NULL encryption", True),
        ("= aes256gcm16 ", "= aes256 ", "error", "without an integrity algorithm", True),
        ("= aes256gcm16 ", "= aes256gcm16, des-sha256 ", "error", "remove des", True),
        ("= aes256gcm16 ", "= 3des-sha256 ", "warning", "3des is weak", True),
        ("= aes256gcm16 ", "= aes256gcm16-ecp384 ", "warning", "only the classical ecp384", True),
        (
            "net {",
            "net { mode = transport\nremote_ts = 10.0.0.0/8\n",
            "error",
            "must contain",
            True,
        ),
        (
            "= aes256gcm16 ",
            "= aes256gcm16-x25519-ke1_mlkem768-ke1_none ",
            "warning",
            "optional",
            True,
        ),
        ("= pubkey", "= eap-mschap2", "warning", "knows no such method", True),
        (
            "remote {",
            "local-2 { certs = own.pem\nid = x }\nremote {",
            "error",
            "local id x is",
            False,
        ),
        ("prfsha384", "prfmd5", "error", "remove prfmd5", True),
        ("x25519", "x25519-modp1024", "error", "remove modp1024", True),
    ],
)
def test_a_finding_names_its_cause(site, old, new, severity, message, connects):
    site.edit(old, new)
    assert re.search(message, site.said(severity))
    assert site.check().connects is connects


def test_a_post_quantum_rekey_draws_no_warning(site):
    site.edit("= aes256gcm16 ", "= aes256gcm16-ecp384-ke1_mlkem1024 ")
    assert site.said("warning") == ""


@pytest.mark.parametrize(
    ("charon", "severity", "message"),
    [
        (
            "load = nonce random pem x509 kdf aes gcm sha2 hmac curve25519 {}",
            "error",
            "mlkem768; load ml",
        ),
        ("load = nonce pem openssl {}", "warning", "such as OpenSSL 3.5"),
        (
            "load = nonce pem ml openssl {}\nplugins {{ openssl {{ load = no }} }}",
            "error",
            "x25519",
        ),
        ("load_modular = yes\nplugins {{ ml {{ load = 2 }} }}", "error", "provides a nonce"),
    ],
)
def test_missing_plugins(site, charon, severity, message):
    settings = charon.format("kernel-netlink socket-default vici")
    site.write("strongswan.conf", f"charon {{\n{settings}\n}}")
    assert message in site.said(severity)
    assert site.check().connects is (severity == "warning")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("= pubkey", "= pubkey\nrevocation = strict", "revoked certificates are admitted"),
        ("= pubkey", "= eap-mschapv2\neap_id = %any", "eap_id; load eap-identity"),
        (ADDRESS, "pools = lna", "the pool lna is not in"),
    ],
)
def test_the_list_of_plugins_rules_things_out(site, old, new, message):
    plugins = "nonce pem ml openssl eap-mschapv2 kernel-netlink socket-default vici"
    site.write("strongswan.conf", f"libstrongswan {{ load = {plugins} }}")
    assert site.said("error") == ""
    site.edit(old, new)
    assert message in site.said("error")


def test_a_peer_under_a_post_quantum_ca_is_sized_by_that_ca(site):
    site.write("x509ca/theirs.pem", pki.authority("theirs", "mldsa87").pem)
    site.edit("= pubkey", "= pubkey\ncacerts = theirs.pem")
    assert site.check().exchanges[-1].response.fragments == 11 and site.check().estimated
    assert "max_packet" in site.said("error") and "lacks mldsa87" in site.said("warning")


def test_a_ca_that_cacerts_names_must_be_sound(site):
    site.edit("= pubkey", "= pubkey\ncacerts = theirs.pem")
    site.write("x509ca/theirs.pem", pki.authority("old", issuer=site.made.root, days=(-9, -2)).pem)
    assert "remote cacerts needs a renewed CA" in site.said("error")
    weak = rsa.generate_private_key(65537, 1024)
    site.write(
        "x509ca/theirs.pem",
        pki.certify("weak", weak, None, [x509.BasicConstraints(True, None)]).pem,
    )
    assert "has a key of rsa1024" in site.said("error")


def test_a_stale_certificate_beside_the_right_one_does_no_harm(site):
    stale = pki.chains("ed25519", fault="expired").leaves
    site.write("x509/old-peer.pem", stale["responder"].pem)
    site.edit("certs = own.pem", "certs = old-peer.pem, own.pem")
    site.edit("= pubkey", "= pubkey\nid = responder.pqike.test")
    assert site.said("error") == "" and "old-peer.pem" in site.said("warning")


@pytest.mark.parametrize(
    ("secret", "connects"),
    [
        ("id-1 = hub\nid-2 = b\nsecret = x", True),
        ("id = hub\nsecret = x", True),
        ("id-1 = hub\nid-2 = a\nsecret = x", False),
        ("psk = x", False),
    ],
)
def test_each_site_needs_its_shared_key(site, secret, connects):
    ends = "local { auth = psk\nid = hub }\nremote { auth = psk\nid = b }"
    site.write(
        "swanctl.conf", f"connections {{ b {{ {ends} }} }}\nsecrets {{ ike {{ {secret} }} }}"
    )
    assert site.check().connects is connects


def test_a_bundle_in_one_file_is_explained(site):
    site.issue("ed25519", depth=2)
    chain = [site.made.leaves, *reversed(site.made.intermediates)]
    site.write("x509/own.pem", b"".join(pair["initiator"].pem for pair in chain))
    assert "x509/own.pem holds 3 certificates, of which strongSwan loads only" in site.said(
        "warning"
    )
    assert site.check().connects is False


def test_an_expired_copy_of_the_root_is_not_sent(site):
    before = site.check().exchanges[-1].response.ike_bytes
    copy = pki.authority("root", issuer=pki.authority("old"), days=(-9, -2))
    site.write("x509ca/a-cross-signed.pem", copy.pem)
    assert site.said("error") == "" and "a-cross-signed.pem" in site.said("warning")
    assert site.check().exchanges[-1].response.ike_bytes == before


def test_a_revoked_certificate_cannot_connect(site):
    root, now = site.made.root, datetime.datetime.now(datetime.UTC)
    serial = site.made.leaves["initiator"].certificate.serial_number
    builder = x509.CertificateRevocationListBuilder(root.certificate.subject, now, now)
    builder = builder.add_revoked_certificate(x509.RevokedCertificateBuilder(serial, now).build())
    site.write(
        "x509crl/root.crl", builder.sign(root.key, None).public_bytes(serialization.Encoding.DER)
    )
    assert "is revoked" in site.said("error") and site.check().connects is False


def test_too_many_cas_are_blamed_for_a_large_ike_sa_init(site):
    for number in range(60):
        site.write(f"x509ca/{number}.der", pki.authority(f"partner {number}").der)
    said = site.said("error", profile(profiles=["no-ip-fragments"]))
    assert "the certificate request for 61 CAs is 1,225 bytes" in said and "x25519" not in said


def test_a_peer_with_eap_asks_for_the_certificate_though_it_is_not_asked(site):
    site.issue("mldsa87")
    site.edit(ADDRESS, "send_certreq = no")
    site.edit("auth = pubkey", "auth = eap-mschapv2")
    assert site.check().exchanges[-1].response.fragments == 11
    assert "set charon.max_packet to 13000" in site.said("error")


def test_headroom_without_ike_fragments_ends_at_the_mtu(site):
    site.add("fragmentation = no")
    for step in site.check().exchanges[1:]:
        assert step.request.headroom == 1500 - 32 - step.request.ike_bytes


def test_only_an_initiator_tries_again(site):
    site.write("strongswan.conf", "charon {\nretransmit_tries = 1\n}")
    lossy = profile(netem="delay 20ms loss 10%")
    once = site.check(lossy).time
    site.add("keyingtries = 3")
    thrice = site.check(lossy).time
    assert thrice.failure == pytest.approx(once.failure**3) and once.failure > 0.1
    assert thrice.shares.sum() + thrice.failure == pytest.approx(1)
    assert thrice.quantile_ms(0.95) > 11_200 > once.quantile_ms(0.85)
    site.edit(ADDRESS, "")
    assert site.check(lossy).time.failure == pytest.approx(once.failure)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (ADDRESS, "ocsp = both", "OCSP responses"),
        ("auth = pubkey", "auth = eap-tls", "EAP exchanges"),
        ("remote {", "local-2 { auth = eap-md5 }\nremote {", "further rounds of local"),
        (ADDRESS, f"{ADDRESS}\nvips = 0.0.0.0", "DNS servers"),
    ],
)
def test_what_is_left_out_is_marked_in_every_format(site, old, new, named):
    site.edit(old, new)
    table, as_json, as_csv = (
        pqike("check", site.folder / "swanctl.conf", f"--format={form}").stdout
        for form in ("table", "json", "csv")
    )
    assert "(lower bounds)" in table and "at least: mean" in table and named in table
    assert json.loads(as_json)["connections"][0]["lower_bound"] is True
    assert next(csv.DictReader(io.StringIO(as_csv)))["lower_bound"] == "True"


def test_a_connection_that_only_passes_traffic_is_not_blamed(site):
    site.edit(f"proposals = {PROPOSAL}", "")
    site.edit("esp_proposals = aes256gcm16", "mode = pass")
    assert (site.check(), site.said("error")) == (None, "")


@pytest.mark.parametrize(("link_name", "predictions"), [("starlink", 1), ("narrowband", 3)])
def test_connections_share_a_prediction_unless_bytes_take_time(
    site, monkeypatch, link_name, predictions
):
    sites = (
        SITE.replace("site", f"s{n}").replace("= pubkey", f"= pubkey\nid = {'p' * n}")
        for n in (1, 2, 3)
    )
    site.write("swanctl.conf", "".join(sites))
    asked, predict = set(), link.predict_exchanges

    def counted(cell, exchanges):
        asked.add(exchanges[-1].request.ike_bytes)
        return predict(cell, exchanges, 2000)

    monkeypatch.setattr(link, "predict_exchanges", counted)
    site.check(profile(profiles=[link_name]))
    assert len(asked) == predictions


@pytest.mark.parametrize("start", ["config setup\n", "conn %default\n\tkeyexchange=ikev2\n"])
def test_an_ipsec_conf_is_named_as_one(tmp_path, start):
    (tmp_path / "ipsec.conf").write_text(f"# Sites\n{start}\nconn site\n\tleft=%any\n")
    done = pqike("check", tmp_path / "ipsec.conf")
    assert done.returncode == 2 and "in the format of ipsec.conf" in done.stderr


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_control_characters_are_spelt_out(site, form):
    site.edit("site", "a\x1b[2J\x07\u202eb")
    site.add("x\x1b = 1")
    done = pqike("check", site.folder / "swanctl.conf", f"--format={form}")
    assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    assert r"a\x1b[2J\x07\u202eb" in done.stderr

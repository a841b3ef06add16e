"""The configuration syntax."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pqike.analysis.audit.addresses import outermost, selector
from pqike.analysis.audit.identity import parse_identity
from pqike.analysis.audit.proposal import parse_proposal
from pqike.analysis.audit.syntax import Configuration
from pqike.errors import InputError


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("conf") / "swanctl.conf"

    def write_and_read(text):
        path.write_bytes(text.encode())
        return Configuration(path).top

    return write_and_read


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a { b = c }", "c"),
        ("a\r\n{\r\n\tb=c  d # e\r\n}", "c d"),
        ('a { b = "c # } \\" d" }', 'c # } " d'),
        ("a { b = 1 }\na { b = 2 }", "2"),
        ("t { b = 1 }\nu { b = 2 }\na : u, t {}", "2"),
        ("a : x.t {}\nx : y {}\ny { t { b = 3 } }", "3"),
        ("t { b = 1 }\na : t { b =\n}", ""),
        ("a : t { }\nt : a { b = 4 }", "4"),
        ("a { include = 1\n b = include x }", "include x"),
    ],
)
def test_values(read, text, value):
    assert read(text)["a"].text("b") == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('secrets {\n secret = "hunter2\n}', ":2: strongSwan cannot read"),
        ("secrets {\n hunter2\n}", ":2: strongSwan cannot read"),
        ("a {\nb {\n}", ":1: this section is never closed"),
        ("a {}\n}", ":2: strongSwan cannot read"),
        ("include swanctl.conf", "or loop"),
        ("\ufeffa {}", "byte order mark"),
        ("a {\rb = c\r}", "CR alone"),
        ("a {" * 5000, "cannot read"),
        ("#" * 9_000_000, "exceeds 8 MiB"),
    ],
    ids=range(9),
)
def test_errors_name_the_line_and_never_quote_it(read, text, message):
    with pytest.raises(InputError, match=message) as error:
        read(text)
    assert "hunter2" not in str(error.value)


WORDS = ["a", "b", "{", "}", "=", ":", ",", ".", '"', "\\", "#", "\n", " ", "include ", "a.b"]


@given(st.lists(st.sampled_from(WORDS), max_size=30).map("".join))
def test_any_text_is_read_or_refused(read, text):
    try:
        top = read(text)
    except InputError as error:
        assert "swanctl.conf" in str(error)
    else:
        assert all(section for _, section in top["a"].sections())


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\0"), min_size=1))
def test_a_quoted_value_survives(read, value):
    quoted = value.replace("\\", "\\\\").replace('"', '\\"')
    assert read(f'a {{ b = "{quoted}" }}')["a"].text("b") == value


KEYWORDS = "aes aes256gcm12 3des sha1 prfsha512 modp2048 ecp512bp ke1_none ke2_mlkem768 none esn x"


@given(st.lists(st.sampled_from(KEYWORDS.split()), max_size=6).map("-".join))
def test_any_proposal_is_sized_or_refused(text):
    try:
        proposal = parse_proposal(text, "ike")
    except InputError:
        return
    assert proposal.key_exchanges and proposal.cipher.icv_bytes >= 8
    assert proposal.encoded_bytes >= proposal.first_choices().encoded_bytes > 0


PIECES = [*"@#=,/:*^$-[]{}.%( 0x", "CN", "dns", "asn1dn", "10.1.0.0", "::1", "33", "tcp", "dynamic"]
VALUES = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(VALUES, VALUES)
def test_any_identity_is_read_or_refused(text, other):
    try:
        identity, another = parse_identity(text), parse_identity(other)
    except ValueError:
        assert "^" in text + other
        return
    assert identity.admits(identity)
    if identity.is_exact and identity.admits(another):
        assert identity.key == another.key


@given(st.lists(VALUES | st.sampled_from(["10.1.0.0/16", "10.1.2.0/24[tcp]", "::/0"]), max_size=5))
def test_the_outermost_selectors_contain_the_rest_and_not_each_other(texts):
    selectors = []
    for text in texts:
        with contextlib.suppress(ValueError):
            selectors.append(selector(text))
    kept = outermost(selectors)
    assert all(one in kept or any(k.contains(one) for k in kept) for one in selectors)
    assert not any(a.contains(b) for a in kept for b in kept if a != b)

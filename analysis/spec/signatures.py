"""The signature scheme of any name or public key, in the catalogue or beyond it."""

import re
from dataclasses import replace

from pqike.analysis.spec import der
from pqike.analysis.spec.catalogue import OTHER_SIGNATURES, SIGNATURES, Signature, find, require

RSA_KEY, RSA_PSS_KEY, EC_KEY = "1.2.840.113549.1.1.1", "1.2.840.113549.1.1.10", "1.2.840.10045.2.1"
UNKNOWN = "unknown"
BROKEN_HASHES = {"md5": "MD5", "sha1": "SHA-1"}

_DSA_KEY = "1.2.840.10040.4.1"
_DSA_SIGNATURE_BYTES = 72  # Two numbers of up to 256 bits, in DER.
_NAMED = SIGNATURES | OTHER_SIGNATURES
_RSA_BITS_RUN = range(1024, 16384 + 1)
"""cryptography makes no smaller key, and OpenSSL verifies with no larger one."""
_LEAST_SOUND_BITS = {"rsa": 2048, "ecdsa": 224}  # For 112 bits of classical security.
# X25519 and X448, ML-KEM, and the composites of ML-KEM.
_KEY_AGREEMENT = re.compile(
    r"1\.3\.101\.11[01]|2\.16\.840\.1\.101\.3\.4\.4\.[123]|1\.3\.6\.1\.5\.5\.7\.6\.(5[5-9]|6[0-6])"
)


def _size_flaw(pki_type: str, bits: int) -> str:
    least = _LEAST_SOUND_BITS[pki_type]
    return f"keys under {least} bits are too short" if bits < least else ""


def rsa(bits: int, pss: bool = False) -> Signature:
    """The hash grows with the key, as in scheme_map of strongSwan's public_key.c."""
    suffix = "pss" if pss else ""
    if row := SIGNATURES.get(f"rsa{bits}{suffix}"):
        return row
    like = SIGNATURES[f"rsa{3072 if bits <= 3072 else 4096}{suffix}"]
    if bits > 7680 and not pss:
        like = replace(like, oid="1.2.840.113549.1.1.13", scheme="RSA_EMSA_PKCS1_SHA2_512")
    return replace(
        like,
        name=f"rsa{bits}{suffix}",
        title=f"RSA-PSS-{bits}" if pss else f"RSA-{bits}",
        # The modulus, with a zero before its top bit, and the exponent 65537.
        public_key_bytes=der.encoded_size(der.encoded_size(bits // 8 + 1) + 5),
        signature_bytes=(bits + 7) // 8,
        pki_bits=bits,
        cpu_ms=like.cpu_ms * (bits / like.pki_bits) ** 3,
        flaw=_size_flaw("rsa", bits),
        runnable=bits in _RSA_BITS_RUN,
    )


def with_pss(signature: Signature) -> Signature:
    """What the same key signs with once charon.rsa_pss is set."""
    return rsa(signature.pki_bits, pss=True) if signature.pki_type == "rsa" else signature


def with_hash(signature: Signature, name: str) -> Signature:
    """A CA's scheme, which has a row of its own only with a broken hash."""
    if name not in BROKEN_HASHES:
        return signature
    flaw = f"a certificate is signed with {BROKEN_HASHES[name]}, which is broken"
    return replace(signature, name=f"{signature.name}-{name}", flaw=flaw)


def _other_curve(bits: int) -> Signature:
    """The point gives the size of the field, which that of the signature follows closely."""
    like = SIGNATURES["ecdsa256" if bits <= 256 else "ecdsa384" if bits <= 384 else "ecdsa521"]
    return replace(
        like,
        name=f"ecdsa{bits}-other",
        title=f"ECDSA on this curve of {bits} bits",
        standing=UNKNOWN,
        public_key_bytes=1 + 2 * (bits // 8),
        signature_bytes=der.encoded_size(2 * der.encoded_size(bits // 8 + 1)),
        pki_bits=bits,
        curve="",
        flaw=_size_flaw("ecdsa", bits),
        runnable=False,
        estimated=True,
    )


def _key_flaw(oid: str) -> str:
    if _KEY_AGREEMENT.fullmatch(oid):
        return "a key for key exchange, which cannot sign IKE_AUTH"
    return "a DSA key, which strongSwan cannot use" if oid == _DSA_KEY else ""


def _unknown(oid: str, public_key_bytes: int = 0, signature_bytes: int = 0) -> Signature:
    return replace(
        SIGNATURES["psk"],
        name=f"oid-{oid}",
        title=f"the algorithm {oid}",
        oid=oid,
        public_key_bytes=public_key_bytes,
        signature_bytes=signature_bytes,
        nist_level=0,
        standing=UNKNOWN,
        stock=False,
        flaw=_key_flaw(oid),
        runnable=False,
        estimated=True,
    )


def require_signature(spelling: str, kind: str = "signature") -> Signature:
    """For a name that a user types."""
    if row := find(_NAMED, spelling):
        return row
    sized = re.fullmatch(r"rsa(pss)?([1-9]\d{2,4})(pss)?", re.sub(r"[\W_]", "", spelling.lower()))
    if sized and int(sized[2]) in _RSA_BITS_RUN:
        return rsa(int(sized[2]), bool(sized[1] or sized[3]))
    return require(_NAMED, kind, spelling)


def signature_named(name: str) -> Signature:
    """For the name of any row that `signature_of_key` gives; an unknown one has no sizes."""
    scheme, _, hash_name = name.rpartition("-")
    if hash_name in BROKEN_HASHES:
        return with_hash(signature_named(scheme), hash_name)
    if name.startswith("oid-"):
        return _unknown(name.removeprefix("oid-"))
    if sized := re.fullmatch(r"rsa(\d{1,8})(pss)?", name):
        return rsa(int(sized[1]), bool(sized[2]))
    if sized := re.fullmatch(r"ecdsa(\d{1,8})-other", name):
        return _other_curve(int(sized[1]))
    return _NAMED.get(name) or require_signature(name)


def _ecdsa(parameters: bytes, point: bytes) -> Signature:
    for row in _NAMED.values():
        if row.curve and parameters == der.content(der.algorithm_identifier(row.curve)):
            return row
    compressed = point[:1] in (b"\x02", b"\x03")
    row = _other_curve(8 * (len(point[1:]) if compressed else len(point[1:]) // 2))
    # strongSwan refuses a key that spells out its curve, and takes any that OpenSSL can name.
    return replace(row, stock=parameters[:1] == bytes([der.OID]))


def _likely_signature_bytes(key: bytes) -> int:
    """That of the post-quantum scheme with the nearest size of key; of several, the longest."""
    rows = (row for row in _NAMED.values() if row.has_keys and row.nist_level)
    nearest = min(rows, key=lambda r: (abs(r.public_key_bytes - len(key)), -r.signature_bytes))
    return nearest.signature_bytes


def signature_of_key(
    oid: str, parameters: bytes, key: bytes, sample: bytes, sample_is_alike: bool
) -> Signature:
    """`sample` is the signature on the key's certificate, which a like key may have made."""
    if oid in (RSA_KEY, RSA_PSS_KEY):
        try:
            modulus, _exponent = der.children(key)
        except ValueError:
            return _unknown(oid, len(key), len(key))
        return rsa(int.from_bytes(der.content(modulus)).bit_length())
    if oid == EC_KEY:
        return _ecdsa(parameters, key)
    if oid == _DSA_KEY:
        return _unknown(oid, len(key), _DSA_SIGNATURE_BYTES)
    for row in _NAMED.values():
        # A composite key's size varies with its RSA exponent, or with the form of its point.
        if row.oid == oid and (row.public_key_bytes == len(key) or not row.runnable):
            return row
    use_sample = sample_is_alike or _KEY_AGREEMENT.fullmatch(oid)
    return _unknown(oid, len(key), len(sample) if use_sample else _likely_signature_bytes(key))

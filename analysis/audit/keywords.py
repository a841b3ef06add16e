"""The keywords of a proposal in strongSwan 6.1.0, and those that our plugins add."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pqike.analysis.spec.catalogue import CIPHERS, KEY_EXCHANGES, KeyExchange

Needs = tuple[frozenset[str], ...]
"""Groups of plugins. One of each group must be loaded."""

LIBRARIES = "openssl wolfssl botan"
_BITS = (128, 192, 256)


def needs(*groups: str) -> Needs:
    return tuple(frozenset(group.split()) for group in groups)


@dataclass(frozen=True, kw_only=True)
class Transform:
    name: str
    """One spelling for each algorithm."""
    plugins: Needs = ()
    private: bool = False
    """Whether its ID is from the range that peers must agree on themselves."""
    stock: bool = True


@dataclass(frozen=True, kw_only=True)
class Encryption(Transform):
    block_bytes: int = 1
    iv_bytes: int = 8
    icv_bytes: int = 0
    """Only an AEAD cipher has its own checksum."""
    has_key_length: bool = True

    @property
    def encrypts(self) -> bool:
        return self.name != "null" and not self.name.endswith("gmac")


@dataclass(frozen=True, kw_only=True)
class Prf(Transform):
    sized_as: int
    """The ID of a PRF whose output is as long."""


@dataclass(frozen=True, kw_only=True)
class Integrity(Transform):
    icv_bytes: int
    prf: str
    """The PRF that goes with it where the proposal names none."""


@dataclass(frozen=True, kw_only=True)
class Method(Transform):
    row: KeyExchange | None
    """None for the keyword that makes a key exchange optional."""

    @property
    def post_quantum(self) -> bool:
        return bool(self.row and self.row.nist_level)


@dataclass(frozen=True, kw_only=True)
class SequenceNumbers(Transform):
    pass


Spelled = Iterator[tuple[Transform, *tuple[str, ...]]]
"""Each transform, and its further spellings."""

_AES = f"aes aesni af-alg gcrypt padlock {LIBRARIES}"
_CAMELLIA = "openssl wolfssl af-alg gcrypt"
_BLOCK_CIPHERS = {
    "aes": (16, _AES),
    "camellia": (16, _CAMELLIA),
    "serpent": (16, "af-alg gcrypt"),
    "twofish": (16, "af-alg gcrypt"),
    "blowfish": (8, "blowfish openssl af-alg gcrypt"),
}
_AEAD_MODES = {
    ("aes", "gcm"): needs(f"gcm aesni {LIBRARIES}", _AES),
    ("aes", "ccm"): needs(f"ccm aesni {LIBRARIES}", _AES),
    ("camellia", "ccm"): needs("ccm", _CAMELLIA),
}


def _block_cipher(name: str, block: int, plugins: str, has_key_length: bool = True) -> Encryption:
    return Encryption(
        name=name,
        plugins=needs(plugins),
        private=name.startswith(("serpent", "twofish")),
        block_bytes=block,
        iv_bytes=block,
        has_key_length=has_key_length,
    )


def _ciphers() -> Spelled:
    for family, (block, plugins) in _BLOCK_CIPHERS.items():
        yield _block_cipher(f"{family}128", block, plugins), family
        yield from ((_block_cipher(f"{family}{bits}", block, plugins),) for bits in _BITS[1:])
    yield (_block_cipher("cast128", 8, "openssl af-alg gcrypt"),)
    for name in ("des", "3des"):
        yield (_block_cipher(name, 8, "des openssl wolfssl af-alg gcrypt", has_key_length=False),)
    yield (
        Encryption(name="null", plugins=needs("openssl wolfssl"), iv_bytes=0, has_key_length=False),
    )
    for bits in _BITS:
        counter = "ctr aesni openssl wolfssl af-alg gcrypt"
        yield (Encryption(name=f"aes{bits}ctr", plugins=needs(counter, _AES)),)
        yield (Encryption(name=f"camellia{bits}ctr", plugins=needs(counter, _CAMELLIA)),)
        yield (Encryption(name=f"aes{bits}gmac", icv_bytes=16),)
        for (family, mode), providers in _AEAD_MODES.items():
            stem = f"{family}{bits}{mode}"
            for icv in (8, 12, 16):
                cipher = Encryption(name=f"{stem}{icv}", plugins=providers, icv_bytes=icv)
                yield cipher, f"{stem}{8 * icv}"
                if family == "aes" and icv == 16:
                    yield cipher, stem
    chacha = Encryption(
        name="chacha20poly1305compat", plugins=needs(f"chapoly {LIBRARIES}"), icv_bytes=16
    )
    yield (chacha,)
    yield (replace(chacha, name="chacha20poly1305", has_key_length=False),)
    for row in CIPHERS.values():
        if not row.stock:
            yield (
                Encryption(
                    name=row.name,
                    plugins=needs("ascon"),
                    private=row.private,
                    stock=False,
                    icv_bytes=row.icv_bytes,
                    has_key_length=bool(row.key_bits),
                ),
            )


def _hmac(hasher: str) -> Needs:
    return needs(f"hmac af-alg {LIBRARIES}", f"{hasher} gcrypt af-alg padlock {LIBRARIES}")


# For each function: its plugins, a PRF with output as long, and the bytes of its usual checksum.
_FUNCTIONS = {
    "md5": (_hmac("md5"), 4, 12),
    "sha1": (_hmac("sha1"), 2, 12),
    "sha256": (_hmac("sha2"), 5, 16),
    "sha384": (_hmac("sha2"), 6, 24),
    "sha512": (_hmac("sha2"), 7, 32),
    "aesxcbc": (needs("xcbc aesni af-alg", _AES), 4, 12),
    "aescmac": (needs("cmac aesni", _AES), 4, 12),
    "camelliaxcbc": (needs("xcbc af-alg", _CAMELLIA), 4, 12),
}


def _checksums() -> Spelled:
    usual = {}
    for name, (plugins, sized_as, icv) in _FUNCTIONS.items():
        private, prf = name == "camelliaxcbc", f"prf{name}"
        usual[name] = Integrity(name=name, plugins=plugins, private=private, icv_bytes=icv, prf=prf)
        yield (Prf(name=prf, plugins=plugins, private=private, sized_as=sized_as),)
        yield (usual[name],)
    yield usual["sha1"], "sha"
    yield from ((usual[f"sha{bits}"], f"sha2_{bits}") for bits in (256, 384, 512))
    yield (replace(usual["sha1"], name="sha1_160", icv_bytes=20),)
    yield (replace(usual["md5"], name="md5_128", icv_bytes=16),)
    short = replace(usual["sha256"], name="sha256_96", icv_bytes=12, prf="", private=True)
    yield replace(short, plugins=needs("af-alg")), "sha2_256_96"


# The bytes of a public value.
_GROUPS = {
    **{f"modp{bits}": bits // 8 for bits in (768, 1024, 1536, 2048, 3072, 4096, 6144, 8192)},
    **{"modp1024s160": 128, "modp2048s224": 256, "modp2048s256": 256, "modpnull": 0},
    **{f"ecp{bits}": 2 * math.ceil(bits / 8) for bits in (192, 224, 256, 384, 521)},
    **{f"ecp{bits}bp": bits // 4 for bits in (224, 256, 384, 512)},
    **{"gost256": 64, "gost512": 128},
}
_METHOD_PLUGINS = {
    "modpnull": "load-tester",
    "modp": f"gmp gcrypt pkcs11 {LIBRARIES}",
    "ecp": f"pkcs11 {LIBRARIES}",
    "x25519": f"curve25519 {LIBRARIES}",
    "x448": "openssl wolfssl",
    "mlkem": f"ml oqs {LIBRARIES}",
    "gost": "",
    "": "oqs",
}


def _methods() -> Spelled:
    groups = {
        name: replace(
            KEY_EXCHANGES["ecp256"],
            name=name,
            title=name,
            initiator_bytes=size,
            responder_bytes=size,
        )
        for name, size in _GROUPS.items()
    }
    for name, row in (groups | KEY_EXCHANGES).items():
        plugins = next(p for prefix, p in _METHOD_PLUGINS.items() if name.startswith(prefix))
        private = row.private or name == "modpnull"
        method = Method(
            name=name, row=row, plugins=needs(plugins), private=private, stock=row.stock
        )
        yield (method, name.replace("x", "curve")) if name in ("x25519", "x448") else (method,)
    yield Method(name="none", row=None), "modpnone"


KEYWORDS: dict[str, Transform] = {
    spelling: transform
    for transform, *others in (*_ciphers(), *_checksums(), *_methods())
    for spelling in (transform.name, *others)
} | {name: SequenceNumbers(name=name) for name in ("esn", "noesn")}

"""KEMs and signatures behind one interface each: from the daemon's own liboqs, and classical."""

import ctypes
import os
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, x25519

from pqike.analysis.spec import der
from pqike.harness.yardsticks import Refused

CURVES = {256: ec.SECP256R1(), 384: ec.SECP384R1(), 521: ec.SECP521R1()}
_SIZES_AT = 24
"""In OQS_KEM and OQS_SIG, the lengths follow two pointers and the padded flags."""


class Kem(Protocol):
    def keys(self) -> tuple[bytes, Any]: ...
    def encapsulate(self, public: bytes) -> tuple[bytes, bytes]: ...
    def decapsulate(self, secret: Any, ciphertext: bytes) -> bytes: ...


class Signer(Protocol):
    def keys(self) -> tuple[bytes, Any]: ...
    def sign(self, secret: Any, message: bytes) -> bytes: ...
    def verify(self, public: bytes, message: bytes, signature: bytes) -> None: ...
    def public_in(self, key_info: bytes) -> bytes: ...


@cache
def _liboqs(prefix: Path) -> ctypes.CDLL:
    """The daemon's plugin has liboqs linked in, and exports its functions."""
    library = ctypes.CDLL(str(prefix / "lib/ipsec/plugins/libstrongswan-oqs.so"))
    library.OQS_KEM_new.restype = library.OQS_SIG_new.restype = ctypes.c_void_p
    library.OQS_init()
    return library


class _Oqs:
    _kind: str

    def __init__(self, prefix: Path, name: str) -> None:
        self._library = _liboqs(prefix)
        if not (address := getattr(self._library, f"OQS_{self._kind}_new")(name.encode())):
            raise ValueError(f"liboqs has no {name}")
        self._handle = ctypes.c_void_p(address)
        self._sizes = list((ctypes.c_size_t * 4).from_address(address + _SIZES_AT))

    def _call(self, function: str, *arguments: object) -> None:
        sized = (ctypes.c_size_t(a) if isinstance(a, int) else a for a in arguments)
        if getattr(self._library, f"OQS_{self._kind}_{function}")(self._handle, *sized):
            raise Refused(f"{function} failed")

    def _checked(self, data: bytes, size: int) -> bytes:
        """liboqs takes a length on trust."""
        if len(data) != self._sizes[size]:
            raise Refused(f"{len(data)} bytes came, and not {self._sizes[size]}")
        return data

    def keys(self) -> tuple[bytes, bytes]:
        public, secret = map(ctypes.create_string_buffer, self._sizes[:2])
        self._call("keypair", public, secret)
        return public.raw, secret.raw


class OqsKem(_Oqs):
    _kind = "KEM"

    def encapsulate(self, public: bytes) -> tuple[bytes, bytes]:
        ciphertext, shared = map(ctypes.create_string_buffer, self._sizes[2:])
        self._call("encaps", ciphertext, shared, self._checked(public, 0))
        return ciphertext.raw, shared.raw

    def decapsulate(self, secret: bytes, ciphertext: bytes) -> bytes:
        shared = ctypes.create_string_buffer(self._sizes[3])
        self._call("decaps", shared, self._checked(ciphertext, 2), secret)
        return shared.raw


class OqsSigner(_Oqs):
    _kind = "SIG"

    def sign(self, secret: bytes, message: bytes) -> bytes:
        signature, size = ctypes.create_string_buffer(self._sizes[2]), ctypes.c_size_t()
        self._call("sign", signature, ctypes.byref(size), message, len(message), secret)
        return signature.raw[: size.value]

    def verify(self, public: bytes, message: bytes, signature: bytes) -> None:
        self._call(
            "verify", message, len(message), signature, len(signature), self._checked(public, 0)
        )

    def public_in(self, key_info: bytes) -> bytes:
        return der.content(der.children(key_info)[1])[1:]


def _encoded(secret: Any) -> bytes:
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return bytes(secret.public_key().public_bytes(serialization.Encoding.DER, form))


class DiffieHellman:
    """As a KEM: the ciphertext is a second public key."""

    def __init__(self, bits: int) -> None:
        self._curve = CURVES.get(bits)

    def keys(self) -> tuple[bytes, Any]:
        if not self._curve:
            montgomery = x25519.X25519PrivateKey.generate()
            return montgomery.public_key().public_bytes_raw(), montgomery
        secret, form = (
            ec.generate_private_key(self._curve),
            serialization.PublicFormat.UncompressedPoint,
        )
        return secret.public_key().public_bytes(serialization.Encoding.X962, form), secret

    def encapsulate(self, public: bytes) -> tuple[bytes, bytes]:
        ciphertext, secret = self.keys()
        return ciphertext, self.decapsulate(secret, public)

    def decapsulate(self, secret: Any, ciphertext: bytes) -> bytes:
        try:
            if not self._curve:
                return bytes(secret.exchange(x25519.X25519PublicKey.from_public_bytes(ciphertext)))
            point = ec.EllipticCurvePublicKey.from_encoded_point(self._curve, ciphertext)
            return bytes(secret.exchange(ec.ECDH(), point))
        except ValueError as error:
            raise Refused(str(error)) from None


class RsaTransport:
    _padding = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)

    def __init__(self, bits: int) -> None:
        self._bits = bits

    def keys(self) -> tuple[bytes, Any]:
        secret = rsa.generate_private_key(65537, self._bits)
        return _encoded(secret), secret

    def encapsulate(self, public: bytes) -> tuple[bytes, bytes]:
        key: Any = serialization.load_der_public_key(public)
        return key.encrypt(shared := os.urandom(32), self._padding), shared

    def decapsulate(self, secret: Any, ciphertext: bytes) -> bytes:
        try:
            return bytes(secret.decrypt(ciphertext, self._padding))
        except ValueError as error:
            raise Refused(str(error)) from None


class ClassicalSigner:
    """With the hash that strongSwan's `pki` takes for the key."""

    def __init__(self, kind: str, bits: int) -> None:
        self._kind, self._bits = kind, bits
        digest = {384: hashes.SHA384(), 521: hashes.SHA512(), 4096: hashes.SHA384()}.get(
            bits, hashes.SHA256()
        )
        self._options = {"rsa": (padding.PKCS1v15(), digest), "ecdsa": (ec.ECDSA(digest),)}.get(
            kind, ()
        )

    def keys(self) -> tuple[bytes, Any]:
        if self._kind == "rsa":
            return RsaTransport(self._bits).keys()
        curve = CURVES[self._bits] if self._kind == "ecdsa" else None
        secret = ec.generate_private_key(curve) if curve else ed25519.Ed25519PrivateKey.generate()
        return _encoded(secret), secret

    def sign(self, secret: Any, message: bytes) -> bytes:
        return bytes(secret.sign(message, *self._options))

    def verify(self, public: bytes, message: bytes, signature: bytes) -> None:
        key: Any = serialization.load_der_public_key(public)
        try:
            key.verify(signature, message, *self._options)
        except InvalidSignature:
            raise Refused("the signature is wrong") from None

    def public_in(self, key_info: bytes) -> bytes:
        return key_info


def kem(prefix: Path, kind: str, size: Any) -> Kem:
    """`size` is the name in liboqs, or a number of bits."""
    if kind == "liboqs":
        return OqsKem(prefix, size)
    return RsaTransport(size) if kind == "rsa" else DiffieHellman(size)


def signer(prefix: Path, kind: str, size: Any) -> Signer:
    return OqsSigner(prefix, size) if kind == "liboqs" else ClassicalSigner(kind, size)

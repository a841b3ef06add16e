"""Key agreements of one round trip, apart from any transport."""

import hashlib
import hmac
import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from pqike.harness.yardsticks import Refused
from pqike.harness.yardsticks.algorithms import DiffieHellman, Kem, Signer

Finish = Callable[[bytes], bytes]
"""From the server's reply to the key."""

_NONCE_BYTES = 32


class Handshake(Protocol):
    def identity(self) -> tuple[bytes, Any]:
        """The server's public key, which clients hold beforehand, and its secret."""

    def hello(self, server: bytes) -> tuple[bytes, Finish]: ...

    def answer(self, identity: tuple[bytes, Any], hello: bytes) -> tuple[bytes, bytes]:
        """The reply and the key."""


def join(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4) + part for part in parts)


def split(message: bytes, count: int) -> list[bytes]:
    parts, at = [], 0
    while at < len(message):
        size = int.from_bytes(message[at : at + 4])
        parts.append(message[at + 4 : at + 4 + size])
        at += 4 + size
    if len(parts) != count or at != len(message):
        raise Refused("the message is malformed")
    return parts


def derive(secret: bytes, label: bytes, size: int = 32) -> bytes:
    return HKDF(hashes.SHA256(), size, None, label).derive(secret)


def _mac(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")


def _confirm(received: bytes, expected: bytes) -> None:
    if not hmac.compare_digest(received, expected):
        raise Refused("the key confirmation is wrong")


def _keys(shared: bytes, transcript: bytes) -> tuple[bytes, bytes]:
    """The session's key, and the proof of it."""
    both = derive(shared, hashlib.sha256(transcript).digest(), 64)
    return both[:32], _mac(both[32:], b"server")


class SignedKem:
    """The client sends new KEM keys; the server encapsulates, signs and confirms."""

    def __init__(self, kems: Sequence[Kem], signer: Signer) -> None:
        self._kems, self._signer = kems, signer

    def identity(self) -> tuple[bytes, Any]:
        return self._signer.keys()

    def hello(self, server: bytes) -> tuple[bytes, Finish]:
        publics, secrets = zip(*(kem.keys() for kem in self._kems), strict=True)
        hello = join(os.urandom(_NONCE_BYTES), *publics)

        def finish(reply: bytes) -> bytes:
            body, signature, proof = split(reply, 3)
            self._signer.verify(server, hello + body, signature)
            _, *ciphertexts = split(body, 1 + len(secrets))
            shared = (
                k.decapsulate(s, c)
                for k, s, c in zip(self._kems, secrets, ciphertexts, strict=True)
            )
            key, expected = _keys(b"".join(shared), hello + body + server)
            _confirm(proof, expected)
            return key

        return hello, finish

    def answer(self, identity: tuple[bytes, Any], hello: bytes) -> tuple[bytes, bytes]:
        _, *publics = split(hello, 1 + len(self._kems))
        made = [kem.encapsulate(public) for kem, public in zip(self._kems, publics, strict=True)]
        body = join(os.urandom(_NONCE_BYTES), *(ciphertext for ciphertext, _ in made))
        key, proof = _keys(b"".join(shared for _, shared in made), hello + body + identity[0])
        return join(body, self._signer.sign(identity[1], hello + body), proof), key


class Resuming:
    """A full handshake once; after it, new keys from the cached session and two nonces."""

    def __init__(self, full: Handshake) -> None:
        self._full = full
        self.identity = full.identity
        self._as_client: dict[bytes, bytes] = {}
        self._as_server: dict[bytes, bytes] = {}

    def hello(self, server: bytes) -> tuple[bytes, Finish]:
        if not (session := self._as_client.get(server)):
            first, finish_first = self._full.hello(server)
            return join(b"", first), lambda reply: self._as_client.setdefault(
                server, finish_first(reply)
            )
        nonce = os.urandom(_NONCE_BYTES)
        hello = join(derive(session, b"ticket"), join(nonce, _mac(session, nonce)))

        def finish(reply: bytes) -> bytes:
            server_nonce, proof = split(reply, 2)
            key, expected = _keys(session, hello + server_nonce)
            _confirm(proof, expected)
            return key

        return hello, finish

    def answer(self, identity: tuple[bytes, Any], hello: bytes) -> tuple[bytes, bytes]:
        ticket, body = split(hello, 2)
        if not ticket:
            reply, key = self._full.answer(identity, body)
            self._as_server[derive(key, b"ticket")] = key
            return reply, key
        if not (session := self._as_server.get(ticket)):
            raise Refused("the session is unknown")
        nonce, binder = split(body, 2)
        _confirm(binder, _mac(session, nonce))
        key, proof = _keys(session, hello + (server_nonce := os.urandom(_NONCE_BYTES)))
        return join(server_nonce, proof), key


class StaticKem:
    """PQ-NTOR's handshake, and with RSA the classical key transport.

    The client encapsulates to the server's long-term key, so whoever later learns that key can
    read every recorded session: there is no forward secrecy.
    """

    def __init__(self, kem: Kem) -> None:
        self._kem = kem
        self.identity = kem.keys

    def hello(self, server: bytes) -> tuple[bytes, Finish]:
        (ciphertext, shared), nonce = self._kem.encapsulate(server), os.urandom(_NONCE_BYTES)

        def finish(reply: bytes) -> bytes:
            key = derive(shared + nonce + reply[:_NONCE_BYTES] + server, b"pq-ntor")
            _confirm(reply[_NONCE_BYTES:], hashlib.sha256(key).digest())
            return key

        return ciphertext + nonce, finish

    def answer(self, identity: tuple[bytes, Any], hello: bytes) -> tuple[bytes, bytes]:
        shared, nonce = (
            self._kem.decapsulate(identity[1], hello[:-_NONCE_BYTES]),
            os.urandom(_NONCE_BYTES),
        )
        key = derive(shared + hello[-_NONCE_BYTES:] + nonce + identity[0], b"pq-ntor")
        return nonce + hashlib.sha256(key).digest(), key


class Ntor:
    """Tor's ntor (tor-spec, section 5.1.4). The relay's ID is a hash of its key."""

    _NAME = b"ntor-curve25519-sha256-1"
    _curve = DiffieHellman(0)

    def identity(self) -> tuple[bytes, Any]:
        return self._curve.keys()

    def _finish(self, shared: bytes, b: bytes, x: bytes, y: bytes) -> tuple[bytes, bytes]:
        name, relay = self._NAME, hashlib.sha256(b).digest()[:20]
        secret = shared + relay + b + x + y + name
        verify = _mac(name + b":verify", secret)
        key = HKDF(hashes.SHA256(), 32, name + b":key_extract", name + b":key_expand").derive(
            secret
        )
        return key, _mac(name + b":mac", verify + relay + b + y + x + name + b"Server")

    def hello(self, server: bytes) -> tuple[bytes, Finish]:
        x, secret = self._curve.keys()

        def finish(reply: bytes) -> bytes:
            y, exchange = reply[:32], self._curve.decapsulate
            key, expected = self._finish(
                exchange(secret, y) + exchange(secret, server), server, x, y
            )
            _confirm(reply[32:], expected)
            return key

        return hashlib.sha256(server).digest()[:20] + server + x, finish

    def answer(self, identity: tuple[bytes, Any], hello: bytes) -> tuple[bytes, bytes]:
        (b, static), x, exchange = identity, hello[52:], self._curve.decapsulate
        _confirm(hello[:52], hashlib.sha256(b).digest()[:20] + b)
        y, secret = self._curve.keys()
        key, proof = self._finish(exchange(secret, x) + exchange(static, x), b, x, y)
        return y + proof, key

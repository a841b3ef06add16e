"""tcp-cert: a one-byte request, answered with a certificate over kernel TCP."""

import contextlib
import socket
from collections.abc import Sequence
from typing import Any

from pqike.analysis.spec import der
from pqike.harness.yardsticks import PORT, Refused
from pqike.harness.yardsticks.algorithms import Signer
from pqike.harness.yardsticks.serving import Account, connected, read_exactly, serve_tcp

_STAND_IN_SUBJECT = b"responder.pqike.test\0"


def _parts(certificate: bytes) -> tuple[bytes, bytes, bytes]:
    """What is signed, the signature and the subject. The bytes around them must be as expected."""
    with contextlib.suppress(ValueError, IndexError):
        signed, _, bits = der.children(certificate)
        signature, scheme = der.content(bits)[1:], der.children(signed)[2]
        rebuilt = signed + scheme + der.encode(der.BIT_STRING, b"\0" + signature)
        if der.encode(der.SEQUENCE, rebuilt) == certificate:
            return signed, signature, der.subject(certificate)
    raise Refused("the certificate is malformed")


class TcpCert:
    """The certificate is a real one; or, given only a size, a signed name padded to that size."""

    def __init__(self, signer: Signer, size: int, leaf: bytes = b"", root: bytes = b"") -> None:
        self._signer, self._size, self._leaf, self._root = signer, size, leaf, root

    def serve(self, account: Account, stack: contextlib.ExitStack) -> dict[str, Any]:
        if certificate := self._leaf:
            issuer = self._signer.public_in(der.public_key_info(self._root))
            trust = {"issuer": issuer, "subject": der.subject(certificate), "signed_bytes": 0}
        else:
            issuer, secret = self._signer.keys()
            signed = _STAND_IN_SUBJECT.ljust(self._size - len(self._signer.sign(secret, b"")))
            certificate = signed + self._signer.sign(secret, signed)
            trust = {"issuer": issuer, "subject": _STAND_IN_SUBJECT, "signed_bytes": len(signed)}

        def answer(connection: socket.socket) -> None:
            read_exactly(connection, 1)
            connection.sendall(certificate)
            # A FIN would be a further segment, whose ACK could report a loss before it.
            connection.recv(1)

        serve_tcp(("", PORT), answer, stack)
        return trust

    def verify(self, certificate: bytes, issuer: bytes, subject: bytes, signed_bytes: int) -> None:
        if signed_bytes:
            signed, signature = certificate[:signed_bytes], certificate[signed_bytes:]
            named = signed[: len(subject)]
        else:
            signed, signature, named = _parts(certificate)
        self._signer.verify(issuer, signed, signature)
        if named != subject:
            raise Refused("the certificate names someone else")

    def trial(self, account: Account, servers: Sequence[tuple[str, dict[str, Any]]]) -> None:
        """With a second server it is a handover: the same again, and only that is timed."""
        for number, (address, trust) in enumerate(servers):
            if number:
                account.restart("first_station")
            with connected(address, PORT) as connection:
                connection.sendall(b"?")
                certificate = read_exactly(connection, self._size)
                account.step("network")
                with account.crypto():
                    self.verify(certificate, **trust)
                account.stop()

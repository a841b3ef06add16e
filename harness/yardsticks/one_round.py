"""one-round-kem: one handshake over UDP.

Like IKEv2, it splits a message itself, keeps the pieces that arrive, repeats the request whole on
the cell's timers, and answers again when the first piece comes again. What is left of the
difference is the number of round trips and the bytes.
"""

import contextlib
import os
import socket
import socketserver
import struct
import time
from collections.abc import Sequence
from typing import Any

from pqike.harness.yardsticks import PORT, Refused
from pqike.harness.yardsticks.handshakes import Handshake
from pqike.harness.yardsticks.serving import Account, serve

_HEADER = struct.Struct("!8sHH")
_IP_AND_UDP_BYTES = 28
_BUFFER_BYTES = 1 << 22


class OneRound:
    def __init__(self, handshake: Handshake, send_times_ms: list[int], packet_bytes: int) -> None:
        self._handshake, self._send_times_ms = handshake, send_times_ms
        self._room = packet_bytes - _IP_AND_UDP_BYTES - _HEADER.size

    def _pieces(self, exchange: bytes, message: bytes) -> list[bytes]:
        parts = [message[at : at + self._room] for at in range(0, len(message), self._room)]
        return [_HEADER.pack(exchange, n, len(parts)) + part for n, part in enumerate(parts)]

    @staticmethod
    def _add(pieces: dict[int, bytes], datagram: bytes) -> bytes | None:
        """The message, once it is whole."""
        _, number, total = _HEADER.unpack_from(datagram)
        pieces[number] = datagram[_HEADER.size :]
        return b"".join(pieces[n] for n in sorted(pieces)) if len(pieces) == total else None

    def serve(self, account: Account, stack: contextlib.ExitStack) -> dict[str, Any]:
        identity, outer = self._handshake.identity(), self
        partial: dict[bytes, dict[int, bytes]] = {}
        replies: dict[bytes, list[bytes]] = {}

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                datagram, server = self.request
                exchange, number, _ = _HEADER.unpack_from(datagram)
                if exchange not in replies:
                    if not (hello := outer._add(partial.setdefault(exchange, {}), datagram)):
                        return
                    del partial[exchange]
                    replies[exchange] = []
                    with contextlib.suppress(Refused), account.crypto():
                        reply, key = outer._handshake.answer(identity, hello)
                        account.agreed(key)
                        replies[exchange] = outer._pieces(exchange, reply)
                elif number:
                    return
                for piece in replies[exchange]:
                    server.sendto(piece, self.client_address)

        server = socketserver.UDPServer(("", PORT), Handler)
        server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        serve(server, stack)
        return {"server": identity[0]}

    def _exchange(self, channel: socket.socket, hello: bytes) -> bytes:
        request, began = self._pieces(os.urandom(8), hello), time.monotonic()
        pieces: dict[int, bytes] = {}
        for until_ms in self._send_times_ms[1:]:
            for piece in request:
                channel.send(piece)
            with contextlib.suppress(TimeoutError):
                while (left_s := began + until_ms / 1000 - time.monotonic()) > 0:
                    channel.settimeout(left_s)
                    datagram = channel.recv(1 << 16)
                    if datagram[:8] == request[0][:8] and (reply := self._add(pieces, datagram)):
                        return reply
        raise TimeoutError

    def trial(self, account: Account, servers: Sequence[tuple[str, dict[str, Any]]]) -> None:
        ((address, trust),) = servers
        with socket.socket(type=socket.SOCK_DGRAM) as channel:
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            channel.connect((address, PORT))
            with account.crypto():
                hello, finish = self._handshake.hello(trust["server"])
            reply = self._exchange(channel, hello)
            with account.crypto():
                account.agreed(finish(reply))
            account.stop()

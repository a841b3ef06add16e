"""pq-ntor and ntor: a telescoped circuit of three relays, which carries one HTTP request.

The link lies between the client and the guard. The other relays and the web server are the
guard's neighbours, so each step costs one round trip, as in the paper's equations 9 and 10.
"""

import contextlib
import http.server
import itertools
import socket
from collections.abc import Sequence
from functools import partial
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from pqike.harness.yardsticks import PORT, Refused
from pqike.harness.yardsticks.handshakes import Handshake, derive, join, split
from pqike.harness.yardsticks.serving import Account, connected, read_exactly, serve, serve_tcp

RELAYS = ("guard", "middle", "exit")
PAGE = b"<!doctype html><title>pqike</title>".ljust(1000)
_LOOPBACK = "127.0.0.1"


def _send(connection: socket.socket, cell: bytes) -> None:
    connection.sendall(join(cell))


def _receive(connection: socket.socket) -> bytes:
    return read_exactly(connection, int.from_bytes(read_exactly(connection, 4)))


class Layer:
    """One relay's layer of the onion, from either end."""

    def __init__(self, key: bytes, at_client: bool) -> None:
        outward, inward = (AESGCM(derive(key, way)) for way in (b"outward", b"inward"))
        self._sealer, self._opener = (outward, inward) if at_client else (inward, outward)
        self._sent, self._received = itertools.count(), itertools.count()

    def seal(self, cell: bytes) -> bytes:
        return self._sealer.encrypt(next(self._sent).to_bytes(12), cell, None)

    def open(self, cell: bytes) -> bytes:
        try:
            return self._opener.decrypt(next(self._received).to_bytes(12), cell, None)
        except InvalidTag:
            raise Refused("a cell was altered") from None


class _Page(http.server.BaseHTTPRequestHandler):
    wbufsize = -1

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(PAGE)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Circuit:
    def __init__(self, handshake: Handshake) -> None:
        self._handshake = handshake

    def _relay(
        self, identity: tuple[bytes, Any], place: int, account: Account, inward: socket.socket
    ) -> None:
        hello = _receive(inward)
        with account.crypto():
            reply, key = self._handshake.answer(identity, hello)
            layer = Layer(account.agreed(key), at_client=False)
        _send(inward, reply)
        with contextlib.ExitStack() as stack:
            onward = None
            for number in itertools.count(place + 1):
                cell, building = _receive(inward), number < len(RELAYS)
                with account.crypto(building):
                    cell = layer.open(cell)
                if not onward:
                    command, port, cell = split(cell, 3)
                    onward = stack.enter_context(connected(_LOOPBACK, int(port)))
                if command == b"extend":
                    _send(onward, cell)
                    reply = _receive(onward)
                else:
                    onward.sendall(cell)
                    reply = b"".join(iter(partial(onward.recv, 1 << 16), b""))
                with account.crypto(building):
                    reply = layer.seal(reply)
                _send(inward, reply)

    def serve(self, account: Account, stack: contextlib.ExitStack) -> dict[str, Any]:
        identities = [self._handshake.identity() for _ in RELAYS]
        addresses = [("", PORT), (_LOOPBACK, 0), (_LOOPBACK, 0)]
        ports = [
            serve_tcp(address, partial(self._relay, identities[place], place, account), stack)
            for place, address in enumerate(addresses)
        ]
        web = http.server.ThreadingHTTPServer((_LOOPBACK, 0), _Page)
        serve(web, stack)
        return {"relays": [public for public, _ in identities], "ports": [*ports, web.server_port]}

    def trial(self, account: Account, servers: Sequence[tuple[str, dict[str, Any]]]) -> None:
        ((address, directory),) = servers
        layers: list[Layer] = []

        def through_circuit(command: bytes, body: bytes) -> bytes:
            cell = join(command, b"%d" % directory["ports"][len(layers)], body) if layers else body
            building = command == b"extend"
            with account.crypto(building):
                for layer in reversed(layers):
                    cell = layer.seal(cell)
            _send(guard, cell)
            cell = _receive(guard)
            with account.crypto(building):
                for layer in layers:
                    cell = layer.open(cell)
            return cell

        with connected(address, directory["ports"][0]) as guard:
            account.step("connect")
            for name, public in zip(RELAYS, directory["relays"], strict=True):
                with account.crypto():
                    hello, finish = self._handshake.hello(public)
                reply = through_circuit(b"extend", hello)
                with account.crypto():
                    layers.append(Layer(account.agreed(finish(reply)), at_client=True))
                account.step(name)
            account.stop()
            response = through_circuit(b"fetch", b"GET / HTTP/1.0\r\n\r\n")
            account.step("http")
        if not (response.startswith(b"HTTP/1.0 200") and response.endswith(PAGE)):
            raise Refused("the page is not the web server's")

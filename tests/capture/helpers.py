import subprocess
import sys
import tempfile
from pathlib import Path

from pqike.analysis.capture import read_capture
from tests.capture.wire import FileForm, Wire

PCAP = FileForm()
ETHERNET = Wire()


def read_files(*contents, **options):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.cap") for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return read_capture(paths, **options)


def read_frames(frames, **options):
    return read_files(PCAP.encode(frames), **options)


def read_sent(sent, wire=ETHERNET, **options):
    return read_frames(wire.frames(sent), **options)


def only_handshake(talk, wire=ETHERNET, **options):
    (handshake,) = read_sent(talk.sent, wire, **options).handshakes
    return handshake


def counts(capture):
    """All that must not depend on how the packets were captured."""

    def of_message(one):
        return one and (one.fragments, one.ike_bytes, one.missing, one.copies)

    return {
        handshake.spi: (
            (handshake.outcome.kind, handshake.retransmits, handshake.cookie_rounds),
            handshake.course.negotiation.invalid_ke_rounds,
            handshake.stalled and handshake.stalled.exchange,
            [
                (one.exchange, one.message_id, of_message(one.request), of_message(one.response))
                for one in handshake.exchanges
            ],
        )
        for handshake in capture.handshakes
    }


def command(*arguments):
    return [sys.executable, "-m", "pqike", "fragments", *map(str, arguments)]


def run(*arguments, stdin=b""):
    done = subprocess.run(command(*arguments), input=stdin, capture_output=True, timeout=120)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def tshark_command(path):
    fields = ("ispi", "exchangetype", "messageid", "flags", "length", "frag.number", "frag.total")
    return ["tshark", "-n", "-r", str(path), "-T", "fields", *(f"-eisakmp.{f}" for f in fields)]


def tshark_messages(path):
    """(SPI, exchange, message ID, is a response) -> (fragments, bytes), as tshark reads them."""
    names = {"34": "IKE_SA_INIT", "35": "IKE_AUTH", "36": "CREATE_CHILD_SA"}
    names |= {"37": "INFORMATIONAL", "43": "IKE_INTERMEDIATE"}
    output = subprocess.run(tshark_command(path), capture_output=True, text=True, check=True).stdout
    lengths, totals = {}, {}
    for line in filter(str.strip, output.splitlines()):
        spi, exchange, message_id, flags, length, number, total = line.split("\t")
        key = (spi, names[exchange], int(message_id, 16), bool(int(flags, 16) & 0x20))
        lengths.setdefault(key, {})[number] = int(length)
        totals[key] = int(total or 1)
    return {
        key: (total, sum(lengths[key].values()) if len(lengths[key]) == total else None)
        for key, total in totals.items()
    }


def our_messages(capture):
    return {
        (handshake.spi, one.exchange, one.message_id, side == "response"): (
            m.fragments,
            m.ike_bytes,
        )
        for handshake in capture.handshakes
        for one in handshake.exchanges
        for side, m in one.messages()
    }

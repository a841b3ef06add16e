"""Reads IKEv2 handshakes out of packet captures, for the bench and for `pqike fragments`.

The stages are `files` -> `layers` -> `duplicates` -> `exchanges` -> `outcomes` and `sequels`.
`layers` drives `network`, `reassembly`, `tunnels`, `streams` and `ike`.
Those that touch every packet work on numpy columns, a batch at a time.
"""

from pqike.analysis.capture.reader import read_capture
from pqike.analysis.capture.records import Capture, Exchange, Handshake, Message

__all__ = ["Capture", "Exchange", "Handshake", "Message", "read_capture"]

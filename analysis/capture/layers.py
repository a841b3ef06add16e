"""Takes frames down through their headers, tunnel by tunnel, to the IKE packets."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pqike.analysis.capture.columns import Column, Heads, fingerprint
from pqike.analysis.capture.esp import EspStarts
from pqike.analysis.capture.files import Frames
from pqike.analysis.capture.ike import NAT_T_PORT, SIGHTING, IkeDecoder
from pqike.analysis.capture.network import ESP, TCP, UDP, Datagrams, find_ip
from pqike.analysis.capture.reassembly import Reassembler
from pqike.analysis.capture.streams import StreamReader
from pqike.analysis.capture.tunnels import (
    BY_IP_PROTOCOL,
    BY_LINK_TYPE,
    BY_UDP_PORT,
    L2TP_PORT,
    Opener,
)
from pqike.analysis.capture.unread import CUT_SHORT, TOO_DEEP, Unread

_MOST_LAYERS = 16
_ICMP = (1, 58)  # its errors quote IKE packets, which must not count again
_UDP_BYTES = 8
_IPV4_BYTES = 20


class Dissector:
    def __init__(self) -> None:
        self._sightings = bytearray()
        self.decoder = IkeDecoder()
        self.reassembler = Reassembler()
        self.streams = StreamReader()
        self.esp = EspStarts()
        self.unread = Unread()

    def add(self, frames: Frames, depth: int = 0) -> None:
        if depth > _MOST_LAYERS:
            self.unread.count(TOO_DEEP, len(frames.data))
            return
        needs_opening = np.isin(frames.link_type, list(BY_LINK_TYPE))
        if needs_opening.any():
            wrapped, frames = frames.where(needs_opening), frames.where(~needs_opening)
            self._open(wrapped, BY_LINK_TYPE, "link type {}", depth)
        packets, inner = find_ip(frames, self.unread)
        for one in inner:
            self.add(one, depth + 1)
        protocol = packets.rows["protocol"]
        is_esp = protocol == ESP
        if is_esp.any():  # its first fragment says all, so it needs no reassembly
            self.esp.add(packets.where(is_esp & (packets.rows["fragment_offset"] == 0)))
        packets = packets.where(~is_esp & ~np.isin(protocol, _ICMP))
        self._transport(self.reassembler.take_fragments(packets), depth)
        self._transport(self.reassembler.joined(), depth)

    def finish(self) -> None:
        # A tunnel packet that never became whole may hold a further fragment.
        while len((rest := self.reassembler.joined(final=True)).rows):
            self._transport(rest, 0)
        self._stream_messages(final=True)

    def take_sightings(self) -> Column:
        table, self._sightings = self._sightings, bytearray()
        return np.frombuffer(table, SIGHTING)

    def _transport(self, datagrams: Datagrams, depth: int) -> None:
        protocol = datagrams.rows["protocol"]
        is_udp, is_tcp = protocol == UDP, protocol == TCP
        is_tunnel = np.isin(protocol, list(BY_IP_PROTOCOL))
        if is_udp.any():
            self._udp(datagrams.where(is_udp), depth)
        if is_tcp.any():
            others = self.streams.add(datagrams.where(is_tcp))
            self._search(others, "TCP to port {}", _ports(others)[:, 1])
            self._stream_messages()
        if is_tunnel.any():
            frames = _payloads(datagrams.where(is_tunnel), 0, protocol[is_tunnel])
            self._open(frames, BY_IP_PROTOCOL, "IP protocol {}", depth)
        is_other = ~(is_udp | is_tcp | is_tunnel)
        self._search(datagrams.where(is_other), "IP protocol {}", protocol[is_other])

    def _udp(self, datagrams: Datagrams, depth: int) -> None:
        """IKE is tried first, since NAT can give it any port, a tunnel's too."""
        others = self._ike(datagrams)
        if not len(others.rows):
            return
        source, target = _ports(others).T
        # L2TP answers from its port, where the other tunnels always send to theirs.
        port = np.where(source == L2TP_PORT, source, target)
        is_tunnel = np.isin(port, list(BY_UDP_PORT))
        is_tunnel &= others.rows["size"] > _UDP_BYTES + _IPV4_BYTES  # not a NAT keepalive
        if is_tunnel.any():
            frames = _payloads(others.where(is_tunnel), _UDP_BYTES, port[is_tunnel])
            self._open(frames, BY_UDP_PORT, "UDP to port {}", depth)
        # What is not IKE on IKE's own port is ESP, often the bulk of a gateway's capture.
        is_unknown = ~is_tunnel & (source != NAT_T_PORT) & (target != NAT_T_PORT)
        self._search(others.where(is_unknown), "UDP to port {}", port[is_unknown])

    def _stream_messages(self, *, final: bool = False) -> None:
        if messages := self.streams.messages(final=final):
            self._ike(messages)

    def _ike(self, datagrams: Datagrams) -> Datagrams:
        sightings, others = self.decoder.decode(datagrams)
        self._sightings += sightings.tobytes()
        if len(others.rows):
            self.esp.add(others)
        return others

    def _search(self, datagrams: Datagrams, where: str, numbers: Column) -> None:
        self.unread.search(datagrams.heads, datagrams.rows["index"], where, numbers)

    def _open(self, frames: Frames, openers: Mapping[int, Opener], where: str, depth: int) -> None:
        """Here each frame's link type is the key of its opener."""
        opened = np.zeros(len(frames.data), bool)
        contents, link_types, unknown = [], [], []
        for place, (data, key) in enumerate(
            zip(frames.data, frames.link_type.tolist(), strict=True)
        ):
            try:
                inside = openers[key](data)
            except IndexError:
                self.unread.count(CUT_SHORT, 1)
                continue
            if inside is None:
                unknown.append(place)
            else:
                opened[place] = True
                link_types.append(inside[0])
                contents.append(data[inside[1] :])
        if unknown:
            heads = Heads([frames.data[place] for place in unknown])
            where = f"an unknown form of {where}"
            self.unread.search(heads, np.arange(len(unknown)), where, frames.link_type[unknown])
        if contents:
            inner = replace(frames.where(opened), data=contents, link_type=np.array(link_types))
            self.add(inner, depth + 1)


def _ports(datagrams: Datagrams) -> Column:
    rows = datagrams.rows
    return datagrams.heads.read(rows["index"], rows["start"], "V4").view(">u2").reshape(-1, 2)


def _payloads(datagrams: Datagrams, skipped: int, keys: Column) -> Frames:
    """What tunnel packets carry. Each tunnel is a tap of its own."""
    packets, rows = datagrams.heads.packets, datagrams.rows
    bounds = (rows["index"], rows["start"] + skipped, rows["start"] + rows["captured"])
    return Frames(
        data=[
            packets[index][start:end]
            for index, start, end in zip(*(one.tolist() for one in bounds), strict=True)
        ],
        time_ns=rows["time_ns"] + rows["lasted_ns"],
        link_type=keys,
        interface=fingerprint(rows["tap"], *rows["addresses"].T),
        partial=rows["partial"],
    )

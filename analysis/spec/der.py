"""The little DER that the catalogue, the size model and reissuing need (X.690)."""

INTEGER, BIT_STRING, OCTET_STRING, OID, SEQUENCE, SET = 0x02, 0x03, 0x04, 0x06, 0x30, 0x31


def encoded_size(content_bytes: int) -> int:
    """The size of an element with a one-byte tag."""
    length_bytes = 0 if content_bytes < 128 else (content_bytes.bit_length() + 7) // 8
    return 2 + length_bytes + content_bytes


def algorithm_identifier(oid: str) -> bytes:
    """An AlgorithmIdentifier without parameters."""
    first, second, *rest = map(int, oid.split("."))
    body = bytearray()
    for arc in (40 * first + second, *rest):
        groups = [arc >> shift & 0x7F for shift in range(0, max(arc.bit_length(), 1), 7)]
        body += bytes(0x80 | group for group in reversed(groups[1:])) + bytes(groups[:1])
    return encode(SEQUENCE, encode(OID, bytes(body)))


def encode(tag: int, body: bytes) -> bytes:
    count = encoded_size(len(body)) - len(body) - 2
    length = bytes([0x80 | count]) + len(body).to_bytes(count) if count else bytes([len(body)])
    return bytes([tag]) + length + body


def _bounds(data: bytes, at: int) -> tuple[int, int]:
    """Where the content of the element at an offset starts and ends."""
    first = data[at + 1] if at + 1 < len(data) else 0
    start = at + 2 + (first & 0x7F if first & 0x80 else 0)
    end = start + (int.from_bytes(data[at + 2 : start]) if first & 0x80 else first)
    if end > len(data):
        raise ValueError("the DER element is cut short")
    return start, end


def content(element: bytes) -> bytes:
    return element[slice(*_bounds(element, 0))]


def first_element(data: bytes) -> bytes:
    return data[: _bounds(data, 0)[1]]


def children(element: bytes) -> list[bytes]:
    """The whole encoding of each element in a sequence."""
    body, at, found = content(element), 0, []
    while at < len(body):
        end = _bounds(body, at)[1]
        found.append(body[at:end])
        at = end
    return found


def certificate_fields(certificate: bytes) -> list[bytes]:
    """From the serial number on, since version 1 has no version field."""
    fields = children(children(certificate)[0])
    return fields if fields[0][0] == INTEGER else fields[1:]


def subject(certificate: bytes) -> bytes:
    return certificate_fields(certificate)[4]


def public_key_info(certificate: bytes) -> bytes:
    return certificate_fields(certificate)[5]


def signature_value(certificate: bytes) -> bytes:
    return content(children(certificate)[2])[1:]

"""The little DER that the catalogue and the size model need (X.690)."""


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
    return bytes([0x30, len(body) + 2, 0x06, len(body)]) + body

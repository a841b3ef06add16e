"""Reference protocols to set beside IKEv2. They are instruments, and not for protecting data.

`scenario` runs in the harness. The rest runs in the nodes, and so imports only the standard
library, `cryptography` and `analysis.spec.der`.
"""

PORT = 7000
BROKEN = "instrument-failed:"


class Refused(Exception):
    """A message or an identity did not check out."""

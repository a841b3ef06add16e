"""One thing that `check` has to say."""

from typing import NamedTuple

ERROR, WARNING, NOTE = SEVERITIES = "error", "warning", "note"


class Finding(NamedTuple):
    severity: str
    check: str
    message: str


class Remarks:
    """What turns up while one connection is read."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.connects = True
        self.estimated = False
        self.left_out: list[str] = []
        """What makes the figures lower bounds."""

    def warn(self, check: str, message: str) -> None:
        self.findings.append(Finding(WARNING, check, message))

    def note(self, check: str, message: str) -> None:
        self.findings.append(Finding(NOTE, check, message))

    def error(self, check: str, message: str) -> None:
        """A fault that the IKE SA survives."""
        self.findings.append(Finding(ERROR, check, message))

    def obstacle(self, check: str, message: str) -> None:
        """A fault that no handshake gets past."""
        self.error(check, message)
        self.connects = False

"""What a connection and a peer with the same proposals settle on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pqike.analysis.audit.connection import Child, Connection
from pqike.analysis.audit.daemon import Daemon
from pqike.analysis.audit.finding import Remarks
from pqike.analysis.audit.keywords import Method
from pqike.analysis.audit.proposal import Proposal, select, why_unusable

Earlier = Sequence[tuple[str, Sequence[Proposal]]]
"""The names and proposals of the connections that a responder tries before this one."""


@dataclass(frozen=True)
class Negotiated:
    chosen: Proposal
    """Where none can be chosen, the first choices."""
    wrong_guess: Method | None = None
    """What the initiator tries first, where the responder then asks for another."""


def _select(
    own: Sequence[Proposal], offered: Sequence[Proposal], daemon: Daemon
) -> Proposal | None:
    if not daemon.flags["prefer_configured_proposals"]:
        own, offered = offered, own
    return select(own, offered, daemon.allows_private_ids)


def offer(proposals: Sequence[Proposal], guess: Method) -> list[Proposal]:
    """The initiator moves the method that it sends a key for to the front (ike_init.c)."""

    def promoted(proposal: Proposal) -> Proposal:
        if guess not in proposal.slots[0]:
            return proposal
        others = (method for method in proposal.slots[0] if method != guess)
        return replace(proposal, slots=((guess, *others), *proposal.slots[1:]))

    return sorted(map(promoted, proposals), key=lambda proposal: proposal.slots[0][0] != guess)


def _report_unusable(
    option: str, proposals: Sequence[Proposal], daemon: Daemon, remarks: Remarks
) -> None:
    for position, proposal in enumerate(proposals, 1):
        if reason := why_unusable(proposal, daemon.allows_private_ids):
            report = remarks.error if position == 1 else remarks.warn
            report(
                "proposals",
                f"{option}: a peer like this one refuses proposal {position} with "
                f"NO_PROPOSAL_CHOSEN: {reason}",
            )
    transforms = (transform for proposal in proposals for transform in proposal.transforms)
    if foreign := dict.fromkeys(t.name for t in transforms if not t.stock):
        remarks.warn(
            "proposals",
            f"{option}: stock strongSwan 6.1.0 lacks {', '.join(foreign)}, and so discards the "
            "connection",
        )


def negotiate(connection: Connection, earlier: Earlier, remarks: Remarks) -> Negotiated:
    proposals, daemon = connection.proposals, connection.daemon
    _report_unusable("proposals", proposals, daemon, remarks)

    def answer(guess: Method) -> tuple[str, Proposal | None]:
        offered = offer(proposals, guess)
        candidates = (*earlier, (connection.name, proposals))
        answers = ((name, _select(own, offered, daemon)) for name, own in candidates)
        return next((one for one in answers if one[1]), ("", None))

    guess = proposals[0].slots[0][0]
    _, first = answer(guess)
    answering, chosen = answer(first.slots[0][0]) if first else ("", None)
    if not chosen:
        remarks.obstacle("proposals", "no proposal can be chosen")
        return Negotiated(proposals[0].first_choices())
    if answering != connection.name and chosen != _select(proposals, proposals, daemon):
        remarks.warn(
            "proposals",
            f"the connection {answering} matches these peers' addresses first, so its proposals "
            "decide the suite",
        )
    if not chosen.ciphers[0].encrypts and chosen.ciphers[0].icv_bytes:
        remarks.obstacle(
            "proposals",
            f"the cipher {chosen.ciphers[0].name} is GMAC, which cannot protect an IKE SA",
        )
    if chosen.slots[0][0] == guess:
        return Negotiated(chosen)
    remarks.warn(
        "proposals",
        f"the initiator tries {guess.name} first, and loses a round trip to learn that it must "
        f"use {chosen.slots[0][0].name}",
    )
    return Negotiated(chosen, guess)


def offered_in_auth(child: Child) -> list[Proposal]:
    """Without their key exchanges some proposals are alike, and are sent once."""
    stripped = (replace(p.without_key_exchanges(), is_default=False) for p in child.proposals)
    return list(dict.fromkeys(stripped))


def negotiate_child(child: Child, daemon: Daemon, remarks: Remarks) -> Proposal | None:
    """What a rekey settles on."""
    _report_unusable(f"child {child.name}", child.proposals, daemon, remarks)
    return _select(child.proposals, child.proposals, daemon)


def chosen_in_auth(child: Child, daemon: Daemon) -> Proposal:
    offered = offered_in_auth(child)
    return _select(offered, offered, daemon) or offered[0].first_choices()

"""The messages of a connection's handshake: the model's own, with what the options change."""

from dataclasses import dataclass, replace

from pqike.analysis.audit import addresses
from pqike.analysis.audit.authentication import Proof
from pqike.analysis.audit.connection import EAP, Child, Connection
from pqike.analysis.audit.constraints import IKE_HASHES
from pqike.analysis.audit.identity import ANY
from pqike.analysis.audit.negotiation import Negotiated, chosen_in_auth, offer, offered_in_auth
from pqike.analysis.audit.parties import SHARED_KEY
from pqike.analysis.model import messages, payloads
from pqike.analysis.model.payloads import CERTIFICATE_HEADER, NOTIFY_BYTES, Payloads
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.suite import Suite

CERTIFICATE_REQUEST = "certificate request"
KEY_HASH_BYTES = 20

_HEADER, _LONG_HEADER = 4, 8
_VENDOR_IDS = {"send_vendor_id": 16, "cisco_flexvpn": len("FLEXVPN-SUPPORTED")}
_MODE_NOTIFIES = {"transport": 8, "transport_proxy": 8, "beet": 8, "iptfs": 9}
_SELECTOR_BYTES = {4: 16, 6: 40}
# An address; and an address with its mask or prefix.
_ADDRESS_BYTES, _SUBNET_BYTES = {4: 4, 6: 16}, {4: 8, 6: 17}


def _attribute_bytes(text: str) -> int:
    try:
        version = addresses.address_range(text)[0].version
    except ValueError:
        return _HEADER + len(text)
    return _HEADER + (_SUBNET_BYTES if "/" in text else _ADDRESS_BYTES)[version]


@dataclass(frozen=True)
class Handshake:
    connection: Connection
    negotiated: Negotiated
    initiator: Proof
    responder: Proof
    cell: Cell

    def _request_for_certificates(self, sender: Proof) -> int:
        connection, size = self.connection, 0
        if sender.authorities:
            size += CERTIFICATE_HEADER + KEY_HASH_BYTES * sender.authorities
            size += NOTIFY_BYTES if connection.daemon.flags["hash_and_url"] else 0
        if connection.section.word("ocsp", "") in ("request", "both"):
            size += CERTIFICATE_HEADER + KEY_HASH_BYTES * len(connection.store.ocsp_signers)
        return size

    def _vendor_ids(self) -> int:
        flags = self.connection.daemon.flags
        return sum(_HEADER + size for name, size in _VENDOR_IDS.items() if flags[name])

    def _notifies_turned_off(self, request: bool) -> int:
        section, flags = self.connection.section, self.connection.daemon.flags
        off = [section.word("fragmentation", "") == "no", not flags["signature_authentication"]]
        if request:
            off.append(not flags["follow_redirects"])
        else:
            off += [section.word("childless", "") == "never", not flags["multiple_authentication"]]
        hashes = self.connection.remote.constraints.hashes if request else IKE_HASHES
        announced = len(hashes) if flags["signature_authentication"] else 0
        return NOTIFY_BYTES * sum(off) + 2 * (len(IKE_HASHES) - announced)

    def _offers_unused_ppk(self, request: bool) -> bool:
        """The initiator offers one before it looks for the key, and a responder with any agrees."""
        connection = self.connection
        unused = bool(connection.section.text("ppk_id")) and not connection.ppk_id
        return unused and (request or connection.site.ppk_owners.may_include(ANY))

    def _sa_init(self, request: bool) -> Payloads:
        suite, chosen = self.cell.suite, self.negotiated.chosen
        proposals = offer(self.connection.proposals, chosen.slots[0][0]) if request else [chosen]
        content = payloads.sa_init(
            replace(suite, signature=SHARED_KEY), self.cell.settings, request
        )
        content["proposal"] = _HEADER + sum(proposal.encoded_bytes for proposal in proposals)
        content["vendor IDs"] = self._vendor_ids()
        content["notifies"] -= self._notifies_turned_off(request)
        if not suite.key_exchanges[1:] and any(p.has_additional_slots for p in proposals):
            content["notifies"] += NOTIFY_BYTES  # INTERMEDIATE_EXCHANGE_SUPPORTED
        if self._offers_unused_ppk(request):
            content["notifies"] += NOTIFY_BYTES  # USE_PPK
        if not request:
            content[CERTIFICATE_REQUEST] = self._request_for_certificates(self.responder)
        return content

    def _refused_sa_init(self) -> list[messages.Content]:
        if not (guess := self.negotiated.wrong_guess) or not guess.row:
            return []
        request = self._sa_init(True) | payloads.key_exchange(guess.row, True)
        # INVALID_KE_PAYLOAD names the method that the responder wants.
        response = {"notifies": NOTIFY_BYTES + 2, "vendor IDs": self._vendor_ids()}
        return [("IKE_SA_INIT", request, response)]

    def _selectors(self, child: Child, end: str) -> int:
        connection = self.connection
        versions = [6 if connection.ipv6 else 4]
        if connection.initiates == (end == "local"):
            versions = connection.virtual_ip_versions or versions
        sizes = (
            sum(_SELECTOR_BYTES[v] for v in ([one.version] if one.version else set(versions)))
            for one in connection.selectors(child, end)
        )
        return _LONG_HEADER + sum(sizes)

    def _child_sa(self, request: bool) -> int:
        if not (child := self.connection.child_in_auth):
            return 0
        section, daemon = child.section, self.connection.daemon
        proposals = offered_in_auth(child) if request else [chosen_in_auth(child, daemon)]
        size = _HEADER + sum(proposal.encoded_bytes for proposal in proposals)
        size += self._selectors(child, "local") + self._selectors(child, "remote")
        mode = section.word("mode", "")
        # A responder agrees to BEET only with a peer that it knows to be strongSwan.
        if request or mode != "beet" or daemon.flags["send_vendor_id"]:
            size += _MODE_NOTIFIES.get(mode, 0)
        if section.flag("ipcomp", False):
            size += NOTIFY_BYTES + 3
        if section.flag("per_cpu_sas", False) or section.word("per_cpu_sas", "") == "encap":
            size += NOTIFY_BYTES
        if label := section.text("label"):
            size += 2 * (_HEADER + len(label) + 1)
        return size

    def _configuration(self, request: bool) -> int:
        if not (versions := self.connection.virtual_ip_versions):
            return 0
        size = _LONG_HEADER + _HEADER * len(versions)
        if request:
            asked = map(addresses.host, self.connection.section.items("vips"))
            versions = [address.version for address in asked if not address.is_unspecified]
        elif not self.connection.initiates:
            for pool in self.connection.pools.values():
                attributes = (name for name, _ in pool.values() if name != "addrs")
                size += sum(_attribute_bytes(t) for name in attributes for t in pool.items(name))
        return size + sum(_ADDRESS_BYTES[4] if v == 4 else _SUBNET_BYTES[6] for v in versions)

    def _names_the_responder(self) -> bool:
        local, remote = self.connection.local, self.connection.remote
        if self.connection.initiates:
            return bool(remote.exact_identity)
        return bool(
            local.exact_identity and (local.section.text("id") or remote.named.certificates)
        )

    def _auth(self, request: bool) -> Payloads:
        connection, section = self.connection, self.connection.section
        sender = self.initiator if request else self.responder
        settings = self.cell.settings.model_copy(update={"ppk": False})
        content = payloads.auth(Suite((), SHARED_KEY), settings, request)
        if sender.signature_bytes:
            content["signature"] = _LONG_HEADER + sender.signature_bytes
        content["identities"] = _LONG_HEADER + sender.identity_bytes
        content["certificates"] = sum(CERTIFICATE_HEADER + n for n in sender.certificate_bytes)
        content["virtual IP"] = self._configuration(request)
        content["CHILD_SA"] = self._child_sa(request)
        if ppk_id := connection.ppk_id:
            content["notifies"] += NOTIFY_BYTES + (1 + len(ppk_id.encoded) if request else 0)
        if not request:
            # A responder that cannot reauthenticate the peer itself tells it when to.
            leaves_it = connection.virtual_ip_versions or any(
                r.method == EAP for r in connection.rounds
            )
            if leaves_it and section.text("reauth_time").strip("0smhdSMHD "):
                content["notifies"] += NOTIFY_BYTES + 4  # AUTH_LIFETIME
            return content

        content[CERTIFICATE_REQUEST] = self._request_for_certificates(sender)
        if self._names_the_responder():
            content["identities"] += _LONG_HEADER + self.responder.identity_bytes
            if section.word("unique", "") != "never":
                content["notifies"] += NOTIFY_BYTES  # INITIAL_CONTACT
        if not connection.daemon.flags["multiple_authentication"]:
            content["notifies"] -= NOTIFY_BYTES
        if ppk_id and not section.flag("ppk_required", False):
            # NO_PPK_AUTH is a whole second signature, for a responder that lacks the key.
            content["signature"] *= 2
        return content

    def exchanges(self) -> list[messages.Exchange]:
        """Without IKE_AUTH where nothing shows the size of a signature."""
        suite = replace(self.cell.suite, signature=SHARED_KEY)
        steps = [
            *self._refused_sa_init(),
            ("IKE_SA_INIT", self._sa_init(True), self._sa_init(False)),
            *messages.contents(suite, self.cell.settings)[1:-1],
        ]
        if self.initiator.signature and self.responder.signature:
            steps.append(("IKE_AUTH", self._auth(True), self._auth(False)))
        return messages.framed(steps, self.cell.settings, self.cell.profile)

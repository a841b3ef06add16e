"""Everything that the model says about one cell."""

from dataclasses import dataclass

from pqike.analysis.model import messages
from pqike.analysis.model.distribution import CERTAIN_FAILURE, Distribution
from pqike.analysis.model.timing import Shape, setup_time
from pqike.analysis.spec.cell import Cell
from pqike.analysis.spec.settings import STOCK_FRAGMENT_SIZE, STOCK_MAX_PACKET, Settings
from pqike.analysis.spec.suite import Suite


@dataclass(frozen=True)
class Prediction:
    exchanges: list[messages.Exchange]
    time: Distribution
    method: str
    obstacle: str | None
    """Why no handshake can succeed, whatever the link does."""


def over_max_packet(suite: Suite, settings: Settings, max_packet: int) -> str | None:
    size, exchange = messages.largest_message(suite, settings)
    if size <= max_packet:
        return None
    return (
        f"{exchange} is {size:,} bytes and max_packet is {max_packet}; "
        f"set charon.max_packet to {messages.sufficient_max_packet(suite, settings)} or more"
    )


def predict(cell: Cell) -> Prediction:
    suite, settings = cell.suite, cell.settings
    exchanges = messages.exchanges(suite, settings)
    if obstacle := over_max_packet(suite, settings, messages.effective_max_packet(suite, settings)):
        return Prediction(exchanges, CERTAIN_FAILURE, "exact", obstacle)
    shapes = [Shape(step.request.ip_packets, step.response.ip_packets) for step in exchanges]
    jitter = cell.profile.uplink.jitter_ms or cell.profile.downlink.jitter_ms
    method = "jitter taken at its mean effect" if jitter else "exact"
    return Prediction(exchanges, setup_time(shapes, cell.profile, settings), method, None)


def stock_exchanges(suite: Suite, settings: Settings) -> list[messages.Exchange]:
    """The messages of a usual deployment: strongSwan's own fragment size, and a CHILD_SA."""
    stock = settings.model_copy(update={"fragment_size": STOCK_FRAGMENT_SIZE, "child_sa": True})
    return messages.exchanges(suite, stock)


def gateway_needs(suite: Suite, settings: Settings) -> list[str]:
    """What a real gateway must change from strongSwan's defaults to run the suite."""
    needs = [over_max_packet(suite, settings, STOCK_MAX_PACKET)]
    for exchange in suite.key_exchanges:
        if exchange.private:
            needs.append(f"{exchange.name} has a private ID; set charon.accept_private_algs to yes")
    sa_init = messages.exchanges(suite, settings)[0]
    if max(*sa_init.request.ip_packets, *sa_init.response.ip_packets) > 1:
        needs.append("IKE_SA_INIT exceeds the MTU, so the path must let IP fragments through")
    return [need for need in needs if need]

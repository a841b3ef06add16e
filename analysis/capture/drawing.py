"""Draws a handshake's ladder, as text and as SVG."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pqike.analysis.capture.ladder import Arrow
from pqike.analysis.capture.records import Handshake
from pqike.analysis.capture.wording import status

_LEGEND = "Times are in ms. 'Lost' means not seen at the capture point."

_CHARACTER = 7.3  # pixels, for a 12-pixel monospace font
_ROW = 34
_MARGIN = 16
_TOP = 84
_INK, _REPEAT_INK, _LOSS_INK = "#222222", "#0072b2", "#d55e00"


def _title(handshake: Handshake) -> str:
    return f"{handshake.spi}: {status(handshake.course)}"


def _peers(handshake: Handshake) -> tuple[str, str]:
    initiator, responder = handshake.endpoints
    return f"initiator {initiator}", f"responder {responder}"


def _width(handshake: Handshake, arrows: list[Arrow]) -> int:
    """The characters between the two lifelines."""
    return max(sum(map(len, _peers(handshake))) + 2, *(len(arrow.label) + 10 for arrow in arrows))


def as_text(handshake: Handshake, arrows: list[Arrow]) -> str:
    width, (initiator, responder) = _width(handshake, arrows), _peers(handshake)
    times = [f"{arrow.time_ms:,.1f}" for arrow in arrows]
    margin = max(map(len, times))
    lines = [
        _title(handshake),
        "",
        f"{'':{margin}}  {initiator:{width + 2 - len(responder)}}{responder}",
    ]
    for time, arrow in zip(times, arrows, strict=True):
        shaft = f" {arrow.label} ".center(width - 1, "=" if arrow.repeat else "-")
        if arrow.from_initiator:
            shaft += "x" if arrow.lost else ">"
        else:
            shaft = ("x" if arrow.lost else "<") + shaft
        lines.append(f"{time:>{margin}}  |{shaft}|  {arrow.remark}".rstrip())
    return "\n".join([*lines, "", _LEGEND])


def as_svg(handshake: Handshake, arrows: list[Arrow]) -> str:
    left = _MARGIN + _CHARACTER * (len(f"{arrows[-1].time_ms:,.1f}") + 2)
    right = left + _CHARACTER * _width(handshake, arrows)
    bottom = _TOP + _ROW * len(arrows) - _ROW // 2
    remarks = _CHARACTER * (max(len(arrow.remark) for arrow in arrows) + 2)
    captions = _MARGIN + _CHARACTER * max(len(_title(handshake)), len(_LEGEND))
    width, height = round(max(right + remarks, captions)) + _MARGIN, bottom + _ROW + _MARGIN
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    svg.attrib |= {"width": str(width), "height": str(height)}
    svg.attrib |= {"font-family": "monospace", "font-size": "12"}
    SubElement(svg, "title").text = _title(handshake)
    SubElement(svg, "rect", width="100%", height="100%", fill="white")

    _text(svg, _MARGIN, 22, _title(handshake))
    for x, peer, anchor in zip((left, right), _peers(handshake), ("start", "end"), strict=True):
        _text(svg, x, 48, peer, anchor)
        _path(svg, f"M{x:.0f} 56V{bottom}", _INK)
    for row, arrow in enumerate(arrows):
        y = _TOP + _ROW * row
        ink = _LOSS_INK if arrow.lost or arrow.unanswered else _REPEAT_INK if arrow.repeat else _INK
        start, end, back = (left, right, -1) if arrow.from_initiator else (right, left, 1)
        end += back * (14 if arrow.lost else 1)
        shaft = _path(svg, f"M{start:.0f} {y}H{end:.0f}", ink)
        if arrow.repeat:
            shaft.set("stroke-dasharray", "6 4")
        head = (
            "m-5 -5l10 10m0 -10l-10 10"
            if arrow.lost
            else f"m{9 * back} -4l{-9 * back} 4l{9 * back} 4"
        )
        _path(svg, f"M{end:.0f} {y}{head}", ink)
        _text(svg, left - 8, y + 4, f"{arrow.time_ms:,.1f}", "end")
        _text(svg, (left + right) / 2, y - 7, arrow.label, "middle")
        if arrow.remark:
            _text(svg, right + 8, y + 4, arrow.remark, ink=ink)
    _text(svg, _MARGIN, bottom + _ROW, _LEGEND)
    indent(svg)
    return tostring(svg, encoding="unicode") + "\n"


def _text(
    svg: Element, x: float, y: int, text: str, anchor: str = "start", ink: str = _INK
) -> None:
    SubElement(svg, "text", {"text-anchor": anchor}, x=f"{x:.0f}", y=str(y), fill=ink).text = text


def _path(svg: Element, outline: str, ink: str) -> Element:
    return SubElement(svg, "path", {"stroke-width": "1.5"}, d=outline, stroke=ink, fill="none")

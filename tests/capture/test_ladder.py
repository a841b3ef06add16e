from xml.etree import ElementTree

from pqike.analysis.capture import drawing
from pqike.analysis.capture.ladder import arrows
from tests.capture.helpers import only_handshake, read_sent
from tests.capture.synthetic import AUTH, Conversation, eventful


def remarks(handshake):
    return [
        (round(arrow.time_ms), arrow.from_initiator, arrow.remark) for arrow in arrows(handshake)
    ]


def test_losses_and_repeats_are_marked():
    _, _, lossy, stalled = read_sent(eventful()).handshakes
    assert remarks(lossy)[2:6] == [
        (20, True, ""),
        (30, False, "lost: fragment 2 of 3"),
        (4030, True, "repeat 1"),
        (4040, False, "repeat 1; lost: fragment 3 of 3"),
    ]
    assert remarks(stalled)[-1] == (11220, True, "repeat 2; lost: fragment 2 of 3; no answer")


def test_a_cookie_round_is_labelled_and_is_no_repeat():
    drawn = arrows(read_sent(eventful()).handshakes[1])
    assert ["COOKIE" in arrow.label for arrow in drawn[:4]] == [False, True, True, False]
    assert not any(arrow.remark for arrow in drawn)


def test_copies_of_a_response_with_no_fragment_in_common():
    talk = Conversation().sa_init()
    for lost in (1, 2):
        talk.encrypted(AUTH, 1, [300], wait=4000)
        talk.encrypted(AUTH, 1, [1400, 200], response=True, lose=[lost])
    assert [remark for _, _, remark in remarks(only_handshake(talk))[3::2]] == [
        "lost: fragment 1 of 2",
        "repeat 1; lost: fragment 2 of 2",
    ]


def test_a_response_in_the_middle_of_a_request_is_no_loss():
    talk = Conversation().sa_init()
    talk.encrypted(AUTH, 1, [1400, 1400, 200])
    talk.encrypted(AUTH, 1, [1400, 1400, 200], wait=4000)
    talk.encrypted(AUTH, 1, [200], response=True, wait=0.005)
    assert [remark for _, _, remark in remarks(only_handshake(talk))[2:]] == [
        "no answer",
        "repeat 1",
        "",
    ]


def test_both_drawings_show_every_arrow():
    handshake = read_sent(eventful()).handshakes[2]
    drawn = arrows(handshake)
    rungs = [line for line in drawing.as_text(handshake, drawn).splitlines() if "|" in line]
    assert ["|x" in rung for rung in rungs] == [bool(arrow.lost) for arrow in drawn]
    assert len({(rung.index("|"), rung.rindex("|")) for rung in rungs}) == 1
    svg = ElementTree.fromstring(drawing.as_svg(handshake, drawn))
    texts = {element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")}
    assert texts >= {text for arrow in drawn for text in (arrow.label, arrow.remark) if text}
    assert sum("stroke-dasharray" in element.attrib for element in svg) == 2

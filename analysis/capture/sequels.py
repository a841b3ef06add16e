"""Judges again those handshakes whose outcome depends on times, or on other traffic."""

from bisect import bisect_left
from dataclasses import replace
from functools import cache
from itertools import zip_longest

from pqike.analysis.capture.ike import Route
from pqike.analysis.capture.outcomes import AT_ONCE_MS, Sequel, judge, rounded_pause
from pqike.analysis.capture.records import Course, Handshake, Kind

# A longer wait between two exchanges is a lost packet or a user's prompt, and not the path.
_LONGEST_ROUND_TRIP_MS = 1000
# ECDSA signatures vary by a few bytes, which can cost a block of padding.
_SIZE_VARIATION = (-16, *range(-4, 5), 16)


def reconsider(
    handshakes: list[Handshake], esp_starts: dict[Route, list[int]], only_first_fragments: bool
) -> None:
    """`handshakes` are in order of their first packets."""

    @cache
    def judged(course: Course, sequel: Sequel) -> Course:
        outcome = judge(course.setup, course.later, course.negotiation, sequel)
        return course if outcome == course.outcome else replace(course, outcome=outcome)

    like_eap = _like_eap_starts(handshakes)
    open_to_doubt: dict[Handshake, Sequel] = {}
    for handshake in handshakes:
        course = handshake.course
        is_plain = course.complete and not course.ending.repeats and not course.ending.pause
        if not is_plain or handshake in like_eap:
            sequel = _timed_sequel(handshake, only_first_fragments, handshake in like_eap)
            handshake.course = judged(course, sequel)
            if handshake.outcome.kind not in (Kind.COMPLETE, Kind.NO_SETUP):
                open_to_doubt[handshake] = sequel
    if esp_starts and open_to_doubt:
        for handshake in _followed_by_esp(handshakes, esp_starts) & open_to_doubt.keys():
            handshake.course = judged(handshake.course, open_to_doubt[handshake]._replace(esp=True))


def _timed_sequel(handshake: Handshake, only_first_fragments: bool, like_eap: bool) -> Sequel:
    ending = handshake.course.ending
    # How long the initiator takes to react, as this tap sees it: at a gateway, a round trip.
    reactions = (ms for ms in handshake.spans_ms(ending.reactions) if ms is not None)
    reaction_ms = min((ms for ms in reactions if ms < _LONGEST_ROUND_TRIP_MS), default=0)
    # A repeat that crossed the response on the path says nothing about its arrival.
    crossing_ms = 1.5 * reaction_ms + AT_ONCE_MS
    unheard = sum(ms is None or ms > crossing_ms for ms in handshake.spans_ms(ending.repeats))
    (pause_ms,) = handshake.spans_ms([ending.pause])
    return Sequel(
        unheard=unheard,
        last_repeat_answered=ending.last_repeat_answered or not unheard,
        pause_ms=None if pause_ms is None else rounded_pause(pause_ms - reaction_ms),
        only_first_fragments=only_first_fragments,
        like_eap=like_eap,
    )


def _like_eap_starts(handshakes: list[Handshake]) -> set[Handshake]:
    """Those that end with the very response that made other clients go on to a second round."""

    @cache
    def responses_of(course: Course) -> list[int | None]:
        auths = (one for one in course.setup if one.exchange == "IKE_AUTH")
        return [one.response and one.response.ike_bytes for one in auths]

    def responder(handshake: Handshake) -> bytes:
        return handshake.final_route.addresses[16:]

    starts = {
        (responder(one), sizes[0])
        for one in handshakes
        if len(sizes := responses_of(one.course)) > 1
    }
    if not starts:
        return set()
    like_eap = set()
    for handshake in handshakes:
        sizes = responses_of(handshake.course)
        if len(sizes) == 1 and sizes[0]:
            address = responder(handshake)
            if any((address, sizes[0] + more) in starts for more in _SIZE_VARIATION):
                like_eap.add(handshake)
    return like_eap


def _followed_by_esp(
    handshakes: list[Handshake], esp_starts: dict[Route, list[int]]
) -> set[Handshake]:
    """ESP does not name its IKE SA, so it counts only where no other SA can have made it."""
    between: dict[bytes, list[Handshake]] = {}
    for handshake in handshakes:
        route = handshake.final_route
        between.setdefault(min(route, route.reversed()).addresses, []).append(handshake)
    followed = set()
    for same_hosts in between.values():
        awaits_esp, busy_until_ns = False, None
        for handshake, following in zip_longest(same_hosts, same_hosts[1:]):
            start_ns = handshake.time_ns(0)
            end_ns = following.time_ns(0) if following else None
            has_esp = _has_esp(handshake, end_ns, esp_starts)
            if has_esp and not awaits_esp and (busy_until_ns is None or busy_until_ns < start_ns):
                followed.add(handshake)
            if has_esp or handshake.outcome.kind not in (Kind.REFUSED, Kind.STALLED):
                awaits_esp = not has_esp
                busy_until_ns = max(handshake.last_ns, busy_until_ns or start_ns)
    return followed


def _has_esp(handshake: Handshake, end_ns: int | None, esp_starts: dict[Route, list[int]]) -> bool:
    """Only the initiator's ESP counts, since the responder sends its own whatever arrived."""
    ending, route = handshake.course.ending, handshake.final_route
    if handshake.course.setup and ending.settled is None:
        return False
    start_ns = handshake.time_ns(ending.settled or 0)
    for times_ns in (esp_starts.get(one, []) for one in (route, Route(route.addresses, 0, 0))):
        first = bisect_left(times_ns, start_ns)
        if first < len(times_ns) and (end_ns is None or times_ns[first] < end_ns):
            return True
    return False

"""The output of ping on Linux (iputils), macOS, the BSDs and BusyBox, which numbers its probes."""

import itertools
import re
import statistics
from dataclasses import dataclass, field

from pqike.analysis.spec.trace import steps
from pqike.errors import InputError

_NUMBERS = 1 << 16
_MOST_OVERTAKEN = 1 << 13
"""A number further back than this has wrapped around during an outage."""

_HEADER = re.compile(r"\bPING6?[ (].*\d")
# iputils counts from 1, and the others from 0.
_HEADER_FROM_ZERO = re.compile(r": \d+ data bytes|PING6\(")
# The words are left out, since iputils translates them.
_PROBE = re.compile(r"[sr]eq[= ](\d{1,10})\b(?:.*[=<] ?(\d{1,9}(?:[.,]\d+)?) ?(?:ms|мс|毫秒))?")
_RECOGNISED = re.compile(r"icmp_[sr]eq[= ]\d|: seq=\d+ ttl=|PING6?[ (].*(bytes of data|data bytes)")
# A remark in brackets after the time, such as "(DUP!)", in any language.
_SPURIOUS = re.compile(r"DUP|[)\uff09]\s*$")
_SUMMARY_TITLE = re.compile(r"--- .* ---")
_TOTALS = re.compile(r"(\d{1,10}) [^\d,]+, (\d{1,10}) (packets)?(?:.*%.*, \D*(\d{1,12}) ?ms)?")
_UNIX_TIME = re.compile(r"\[?(\d{9,10}(?:\.\d+)?)\b")
_TIME_OF_DAY = re.compile(r"(?<![\w:])(?:\d{4}-\d\d-\d\dT)?(\d\d):(\d\d):(\d\d(?:\.\d+)?)(?![:\d])")


@dataclass
class _Run:
    """One call of ping. Its probes are numbered without wrapping around."""

    first: int | None = None
    """The number with which it began, if the output shows that."""
    highest: int | None = None
    rtts_ms: dict[int, float] = field(default_factory=dict)
    lines: dict[int, str] = field(default_factory=dict)
    lowest: int = _NUMBERS
    interval_s: float = 0

    def unwrapped(self, number: int, line: str) -> int:
        if self.highest is None:
            return number
        ahead = (number - self.highest + _MOST_OVERTAKEN) % _NUMBERS - _MOST_OVERTAKEN
        if ahead == 1:
            return self.highest + 1
        # In the first round there is nothing to go back to, so the number lies far ahead.
        nearest = self.highest + ahead if self.highest + ahead >= 0 else number
        return nearest + _NUMBERS * self._silent_rounds(nearest, line)

    def _silent_rounds(self, number: int, line: str) -> int:
        """How often the numbers went all the way round in an outage, which only -D can show."""
        if len(self.lines) < 2:
            return 0
        first, last = next(iter(self.lines)), next(reversed(self.lines))
        stamps = [_UNIX_TIME.match(text) for text in (self.lines[first], self.lines[last], line)]
        times = [float(stamp[1]) for stamp in stamps if stamp]
        if len(times) < 3 or times[1] <= times[0]:
            return 0
        expected = last + (times[2] - times[1]) * (last - first) / (times[1] - times[0])
        rounds = (expected - number) / _NUMBERS
        # Any other pause is the computer's sleep, in which ping sent nothing.
        return max(0, round(rounds)) if abs(rounds - round(rounds)) < 0.05 else 0

    def is_over(self, number: int, line: str) -> bool:
        """Whether a reply is of a new call, in a file that has lost ping's headers."""
        if self.highest is None or number == self.highest + 1 or "DUP" in line:
            return False
        begins_anew = self.first is None and number % _NUMBERS <= 1 and number > self.highest + 1000
        return begins_anew or (number in self.rtts_ms and number < self.highest)

    def close(self, totals: re.Match[str]) -> None:
        """Only the summary shows the probes that were lost at the end."""
        sent, received = int(totals[1]), int(totals[2])
        if totals[4] and sent > 1:
            self.interval_s = int(totals[4]) / 1000 / (sent - 1)
        if received > len(self.rtts_ms) * 1.01 + 1:
            if self.first is None and self.rtts_ms:
                return  # It is the end of a longer output.
            raise InputError(
                f"ping counted {received:,} replies, but {len(self.rtts_ms):,} are listed with a "
                "time; keep every line, and record without -q or -f"
            )
        if self.first is None:
            self.first = 0 if totals[3] else 1
        self.highest = max(self.highest or 0, min(self.first, self.lowest) + sent - 1)

    @property
    def numbers(self) -> range:
        if self.highest is None:
            return range(0)
        start = self.lowest if self.first is None else min(self.first, self.lowest)
        return range(start, self.highest + 1)

    def sent_s(self, number: int) -> float | None:
        """By the time at the start of the reply's line: ping's -D, or a logger's."""
        line = self.lines[number]
        if stamp := _UNIX_TIME.match(line):
            received = float(stamp[1])
        elif stamp := _TIME_OF_DAY.search(line[:50]):
            received = int(stamp[1]) * 3600 + int(stamp[2]) * 60 + float(stamp[3])
        else:
            return None
        return received - self.rtts_ms[number] / 1000

    def recorded_interval_s(self) -> float:
        """A median, so that midnight, a step of the clock or a laptop's sleep does not count."""
        answered = list(self.lines)
        chosen = answered[:: max(1, len(answered) // 20)]
        sent = [(number, time) for number in chosen if (time := self.sent_s(number)) is not None]
        slopes = [(t2 - t1) / (n2 - n1) for (n1, t1), (n2, t2) in itertools.pairwise(sent)]
        return statistics.median(slopes) if slopes else self.interval_s


def recognises(lines: list[str]) -> bool:
    return any(_RECOGNISED.search(line[: steps.LONGEST_LINE]) for line in lines)


def _runs(lines: list[str]) -> list[_Run]:
    runs, in_summary = [run := _Run()], False
    for position, whole in enumerate(lines, 1):
        line = whole[: steps.LONGEST_LINE]
        if probe := _PROBE.search(line):
            digits, rtt = probe.groups()
            number = run.unwrapped(int(digits), line)
            if rtt and run.is_over(number, line):
                runs.append(run := _Run())
                number = int(digits)
            if rtt and number in run.rtts_ms and not _SPURIOUS.search(line):
                raise InputError(
                    f"line {position}: probe {digits} is answered twice, but not marked DUP; "
                    "keep the whole output of one ping at a time"
                )
            if run.highest is None or number > run.highest:
                run.highest = number
            if number < run.lowest:
                run.lowest = number
            # Any other line with a number is a time-out or an ICMP error. A reply may yet come.
            if rtt and number not in run.rtts_ms and "BAD CHECKSUM" not in line:
                run.rtts_ms[number], run.lines[number] = float(rtt.replace(",", ".")), line
        elif _SUMMARY_TITLE.search(line):
            in_summary = True
        elif (in_summary or "transmitted" in line) and (totals := _TOTALS.search(line)):
            run.close(totals)
            runs.append(run := _Run())
            in_summary = False
        elif _HEADER.search(line):
            runs.append(run := _Run(first=0 if _HEADER_FROM_ZERO.search(line) else 1))
    return runs


def read(lines: list[str], interval_s: float) -> steps.Trace:
    """Several calls follow each other without a pause, each at its own pace."""
    runs = [run for run in _runs(lines) if run.numbers]
    steps.limit_samples(sum(len(run.numbers) for run in runs))
    times: list[float] = []
    rtts: list[float | None] = []
    start_s, notes = 0.0, dict[str, None]()
    for run in runs:
        each_s, note = steps.interval(interval_s, run.recorded_interval_s())
        times += [start_s + number * each_s for number in range(len(run.numbers))]
        rtts += map(run.rtts_ms.get, run.numbers)
        start_s, notes[note] = times[-1] + each_s, None
    return steps.probes(times, rtts, "; ".join(list(notes)[:3]))

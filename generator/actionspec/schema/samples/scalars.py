"""Strings and numbers worth trying for a case: the plainest first, then those at its edges."""

import math
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

from .. import decimals
from .cases import Case
from .patterns import search

MAX_CHARACTERS = 2**20

_FORMATS = {
    "date": ("2026-01-01", "2026-12-31"),
    "date-time": ("2026-01-01T00:00:00Z", "2026-12-31T23:59:59.5+01:00"),
    "time": ("00:00:00Z", "23:59:59.5+01:00"),
    "duration": ("P1D", "PT1H"),
    "uuid": (
        *("00000000-0000-4000-8000-000000000000", "ffffffff-ffff-4fff-bfff-ffffffffffff"),
        *(f"{digit * 8}-{digit * 4}-{digit * 4}-{digit * 4}-{digit * 12}" for digit in "1A"),
    ),
    "ipv4": ("192.0.2.1", "192.0.2.255"),
    "ipv6": ("2001:db8::1", "2001:db8::ff"),
    "json-pointer": ("/x", "/x/0"),
    "relative-json-pointer": ("0", "1/x"),
    **dict.fromkeys(("email", "idn-email"), ("x@example.com", "x.y@example.org", "x=y@example")),
    **dict.fromkeys(("hostname", "idn-hostname"), ("example.com", "example.org")),
    **dict.fromkeys(("uri", "iri"), ("https://example.com", "http://example.org/x?y=1", "urn:x")),
}
_TEXTS = ("x", "y", "", "other", "1", "X", "x y", "-", "é", "\\ [{%", "Xx1!Xx1!", "Xx1!" * 4)


def strings(case: Case) -> Iterator[str]:
    least, most = case.min_size, case.max_size
    if least > min(most, MAX_CHARACTERS):
        return
    if case.decimal is not None:
        yield from _decimals(case.decimal, case.avoided(decimals.DECIMAL))
    match, avoid = tuple(case.stated("pattern")), tuple(case.avoided("pattern"))
    formatted = [text for name in case.stated("format") for text in _FORMATS.get(name, ())]
    yield from formatted
    lengths = [max(least, 1), least, least + 2, *([int(most)] if most <= 2**16 else [])]
    for length in lengths:
        if not (match or avoid):
            yield "x" * length
        elif (found := search(match, avoid, length, most).text) is not None:
            yield found
            if case.avoided("format"):
                # A pattern may allow a suffix that the format to avoid refuses.
                yield found + " ^"
        for text in formatted[:1]:
            yield text + "/" * (length - len(text))
            yield text.rjust(length, "x")
    yield from (text.ljust(least, "x") for text in _TEXTS)


def _decimals(own: decimals.Limits, avoided: list[Any]) -> Iterator[str]:
    """One and zero, then each bound and its neighbours, in ever smaller steps."""
    stated = [own, *(limits for limits in avoided if isinstance(limits, dict))]
    bounds = [limits[name] for limits in stated for name in decimals.BOUNDS if name in limits]
    finest = max([len(bound.partition(".")[2]) for bound in bounds], default=0)
    scales = {
        0,
        finest + 1,
        *(limits["scale"] + (limits is not own) for limits in stated if "scale" in limits),
    }
    for scale in sorted(scales):
        for anchor in (1, 0, *bounds):
            for step in (0, 1, -1):
                units = math.floor(Fraction(anchor) * 10**scale) + step
                yield f"{Decimal(f'{units}e-{scale}'):f}"


def nth_values(number: int) -> tuple[object, ...]:
    """A different value of each common kind for each number, to fill a list of unique items."""
    day = (date(2026, 1, 1) + timedelta(number % 2**20)).isoformat()
    texts = f"x{number}", f"x{number}@example.com", f"https://example.com/{number}", str(number)
    return number, *texts, f"00000000-0000-4000-8000-{number:012}", day, f"{day}T00:00:00Z"


def numbers(case: Case) -> Iterator[float]:
    bounds = [bound for bound, _ in (case.lower_bound, case.upper_bound) if abs(bound) != math.inf]
    exact = [Fraction(str(bound)) for bound in bounds]
    steps = [Fraction(str(step)) for step in case.stated("multipleOf")]
    anchors = [Fraction(1), Fraction(0), *exact]
    near = list(anchors)
    for step in [*steps, Fraction(math.prod(steps))] if steps else [Fraction(1), Fraction(1, 2)]:
        near += [(at // step + n) * step for n in (0, 1, -1, 2, 3) for at in anchors]
    if len(exact) == 2:
        near += [exact[0] + (exact[1] - exact[0]) / n for n in (2, 4, 10)]
    near += [at + Fraction(n, 1000) for at in anchors for n in (1, -1)]
    for number in near:
        if number.denominator == 1:
            yield int(number)
        elif abs(number) < 2**53:
            yield float(number)

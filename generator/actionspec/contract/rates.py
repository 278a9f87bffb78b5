"""A rate limit, such as `30/minute`."""

import re
from typing import NamedTuple

RATE = r"([1-9][0-9]{0,8}) *(?:/| per ) *(second|minute|hour|day)s?"

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}


class Rate(NamedTuple):
    """At most `calls` in any one `unit` of time. As a string, it is the contract's spelling."""

    calls: int
    unit: str

    @property
    def seconds(self) -> int:
        return _SECONDS[self.unit]

    def __str__(self) -> str:
        return f"{self.calls}/{self.unit}"


def parse_rate(text: str) -> Rate:
    """Reads `30/minute` or `30 per minute`, in any case. Raises ValueError for anything else."""
    if (match := re.fullmatch(RATE, text.lower())) is None:
        raise ValueError(f"{text!r} is not a rate, such as 30/minute")
    return Rate(int(match[1]), match[2])

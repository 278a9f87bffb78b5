"""Finding secrets in text, however they were encoded, and putting a mask in their place."""

import base64
import html
import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import partial
from os.path import commonprefix
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit
from uuid import UUID

MASK = "***"

MIN_IN_RESULTS = 12
"""A shorter secret is not masked in a success, where the same characters are likely to be data."""

# A shorter secret is masked only as a whole word, since it would be found inside most others.
_MIN_INSIDE_WORDS = 4
_MIN_BASE64 = 8
_MIN_FRAGMENT = 12
_MAX_COMPARISONS = 10**8
_MAX_SEARCHED = 10**6
_MAX_SECRETS = 5_000
_MAX_ESCAPES = 10_000
_MAX_ESCAPE_LAYERS = 2
_MAX_TYPED = 100

_Span: TypeAlias = tuple[int, int]


class Secrets:
    """The secrets of a server, or those of one call together with its server's.

    All are masked in errors and in the log. Credentials, which are the server's own, are masked in
    a success too. A caller's secret input is not, since an action may have to return it.
    """

    def __init__(self, inherited: "Secrets | None" = None) -> None:
        self.all: Matcher = inherited.all if inherited else Matcher({}, bounded=True)
        self.credentials: Matcher = inherited.credentials if inherited else Matcher({})

    def add(self, texts: Iterable[str]) -> None:
        """Keep these out of errors and the log."""
        self.all = self.all.including({part: 0 for text in texts for part in _parts(text)})

    def add_credential(self, text: str, *, label: str = "") -> None:
        """Keep this out of successes too. A short one is masked there only after its `label`."""
        self.add([text])
        long = {part: 0 for part in _parts(text) if len(part) >= MIN_IN_RESULTS}
        labelled = {label + text: len(label)} if label and text else {}
        self.credentials = self.credentials.including(long or labelled)

    def redact(self, text: str) -> str:
        """Text for an error or a question. Do this before cutting a text short."""
        return self.all.redact(text)


class Matcher:
    """Some secret texts, each with the number of leading characters that may stay visible.

    A caller can send any number of secrets, and text for an error to quote. So one that is
    `bounded` masks a text whole where searching it would take long.
    """

    def __init__(self, texts: Mapping[str, int], *, bounded: bool = False) -> None:
        self.texts = texts
        self._bounded = bounded
        self._with_lines: Matcher | None = None
        self._spellings: list[tuple[str, int, str]] | None = None

    def including(self, texts: Mapping[str, int]) -> "Matcher":
        if texts.keys() <= self.texts.keys():
            return self
        return Matcher({**self.texts, **texts}, bounded=self._bounded)

    def redact(self, text: str) -> str:
        """The text with `MASK` for each secret, be it bare, escaped or in base64."""
        return self._redactor(text)(text)

    def redact_log(self, text: str) -> str:
        """As `redact`, for text in which a secret may also be split into lines, or cut short."""
        if self._with_lines is None:
            # An exception group indents each line of a message.
            lines = {line.strip() for secret in self.texts for line in secret.splitlines()}
            texts = dict.fromkeys([*self.texts, *filter(_WORD.search, lines)], 0)
            self._with_lines = Matcher(texts, bounded=self._bounded)
        text = self._with_lines.redact(text)
        # Python and pydantic quote only the start of a long value, or its two ends.
        for line in self._with_lines.texts:
            if line[:_MIN_FRAGMENT] in text or line[-_MIN_FRAGMENT:] in text:
                text = _without_start(_without_start(text, line)[::-1], line[::-1])[::-1]
        return text

    def redact_json(self, value: Any, text: str, public: Collection[Any] = ()) -> Any:
        """Data, whose JSON is `text`, with each key, string and number masked unless `public`."""
        if not self.texts or (redact := self._redactor(text, keep_base64=True)) is str:
            return value

        def walk(value: Any) -> Any:
            if isinstance(value, dict):
                return {walk(key): walk(item) for key, item in value.items()}
            if isinstance(value, list):
                return [walk(item) for item in value]
            if value in public:
                return value
            if isinstance(value, str):
                return redact(value)
            # A small number that equals a secret is far more likely to be a count or an index.
            is_secret = len(str(value)) >= _MIN_INSIDE_WORDS and str(value) in self.texts
            return MASK if is_secret else value

        return walk(value)

    def _redactor(self, text: str, *, keep_base64: bool = False) -> Callable[[str], str]:
        """What masks the parts of this text: `str`, if it plainly holds no secret."""
        count = len(self.texts)
        if self._bounded and (count > _MAX_SECRETS or count * len(text) > _MAX_COMPARISONS):
            return lambda part: MASK
        if self._spellings is None:
            self._spellings = [
                (spelling, visible, max(_ALPHANUMERIC.findall(spelling), key=len, default=""))
                for secret, visible in self.texts.items()
                for spelling in ([secret] if visible else _spellings(secret))
            ]
        # No usual escaping changes letters and digits, so one search rules most texts out.
        candidates = [each for each in self._spellings if each[2] in text]
        return partial(self._redact, candidates, keep_base64) if candidates else str

    def _redact(self, candidates: list[tuple[str, int, str]], keep_base64: bool, text: str) -> str:
        wanted = {spelling: visible for spelling, visible, run in candidates if run in text}
        if not wanted:
            return text
        if self._bounded and (
            len(wanted) * len(text) > _MAX_SEARCHED or sum(map(text.count, "\\%&")) > _MAX_ESCAPES
        ):
            return MASK
        if not (spans := _find(text, wanted, _MAX_ESCAPE_LAYERS)):
            return text
        if keep_base64:
            # A file's content must stay valid base64, so the mask goes inside it.
            with suppress(ValueError):
                content = base64.b64decode(text, validate=True).decode(errors="surrogateescape")
                if (clean := self.redact(content)) != content:
                    text = base64.b64encode(clean.encode(errors="surrogateescape")).decode()
                    spans = _find(text, wanted, 0)
        return _masked(text, spans)


_WORD = re.compile(r"\w")
_ALPHANUMERIC = re.compile("[A-Za-z0-9]+")
_AFTER_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) +(\S+)")


def _parts(secret: str) -> list[str]:
    """A secret, and what may be quoted apart from the rest: a header's token, a URL's password."""
    parts = [secret, bare := secret.strip()]
    if header := _AFTER_SCHEME.fullmatch(bare):
        parts.append(header[1])
    elif "://" in bare:
        with suppress(ValueError):
            parts.append(unquote(urlsplit(bare).password or ""))
    elif len(bare) <= _MAX_TYPED:
        with suppress(ValueError):
            parts += _as_printed(bare)
    return list(filter(None, parts))


def _as_printed(secret: str) -> list[str]:
    """How Python prints it, if a handler gets it as a UUID, a date, a time or a tiny Decimal."""
    if secret[8:9] == "-" and len(secret) == 36:
        return [str(uuid := UUID(secret)), uuid.hex]
    if re.fullmatch(r"-?0\.0{6}[0-9]+", secret):
        return [str(Decimal(secret))]
    if secret[4:5] != "-":
        return []
    moment = datetime.fromisoformat(secret.upper())
    numbers = moment.timetuple()[: 5 if secret[10:] else 3]
    return [str(numbers).strip("()"), *(moment.isoformat(mark)[:19] for mark in "T ")]


def _spellings(secret: str) -> set[str]:
    """The forms of a secret that undoing a text's escapes would not lead back from."""
    doubled_quotes = (secret.replace(quote, quote * 2) for quote in "'\"")
    found = {secret, secret.replace(" ", "+"), *doubled_quotes}
    data = secret.encode(errors="replace")
    encoded = [base64.b64encode(data).decode()]
    # Inside a longer text, it starts at one of three offsets, and its neighbours decide its edges.
    for offset in range(3):
        start, end = -(-offset * 4 // 3), (offset + len(data)) * 4 // 3
        encoded.append(base64.b64encode(bytes(offset) + data).decode()[start:end])
    for text in encoded:
        if len(text) >= _MIN_BASE64:
            found |= {text, text.replace("+", "-").replace("/", "_")}
    return found


_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


def _from_backslashes(escape: str) -> str:
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    units = [int(unit[1:], 16) for unit in escape.split("\\")[1:]]
    if len(units) == 1:
        return chr(min(units[0], sys.maxunicode))
    if escape[1] == "u":
        return "".join(map(chr, units)).encode("utf-16", "surrogatepass").decode("utf-16")
    return bytes(units).decode(errors="replace")


# Each pattern matches the escape of one character: in JSON or Python, in a URL, and in XML or HTML.
_ESCAPES: list[tuple[re.Pattern[str], Callable[[str], str]]] = [
    (
        re.compile(
            r"\\(?:u[dD][89abAB]H{2}\\u[dD][c-fC-F]H{2}|uH{4}|UH{8}"
            r"|x[c-f]H(?:\\x[89ab]H){1,3}|xH{2}|.)".replace("H", "[0-9a-fA-F]")
        ),
        _from_backslashes,
    ),
    (re.compile(r"(?i)%(?:[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}|[0-9a-f]{2})"), unquote),
    (re.compile(r"&#?[0-9a-zA-Z]{1,31};"), html.unescape),
]


def _find(text: str, spellings: Mapping[str, int], layers: int) -> list[_Span]:
    """Where the spellings are, under at most this many layers of escapes."""
    spans = [
        (start + visible, end)
        for spelling, visible in spellings.items()
        for start, end in _occurrences(text, spelling)
    ]
    for pattern, decode in _ESCAPES if layers else ():
        decoded, origin = _unescaped(text, pattern, decode)
        if decoded != text:
            spans += [(origin(a), origin(b)) for a, b in _find(decoded, spellings, layers - 1)]
    return spans


def _unescaped(
    text: str, pattern: re.Pattern[str], decode: Callable[[str], str]
) -> tuple[str, Callable[[int], int]]:
    """The text without one kind of escape, and a function from its positions to the original's."""
    ends, shifts = [0], [0]

    def replace(escape: re.Match[str]) -> str:
        character = decode(escape[0])
        shifts.append(shifts[-1] + len(escape[0]) - len(character))
        ends.append(escape.end() - shifts[-1])
        return character

    return pattern.sub(replace, text), lambda at: at + shifts[bisect_right(ends, at) - 1]


def _occurrences(text: str, spelling: str) -> Iterator[_Span]:
    end = 0
    while (start := text.find(spelling, end)) >= 0:
        end = start + len(spelling)
        neighbours = text[start - 1 : start] + text[end : end + 1]
        if len(spelling) >= _MIN_INSIDE_WORDS or not _WORD.search(neighbours):
            yield start, end


def _masked(text: str, spans: Iterable[_Span]) -> str:
    """The text with one `MASK` for each group of spans that overlap."""
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _without_start(text: str, secret: str) -> str:
    """The text with `MASK` wherever it has the start of the secret, however far that goes."""
    start, rest = secret[:_MIN_FRAGMENT], secret[_MIN_FRAGMENT:]
    if not rest:
        return text
    first, *others = text.split(start)
    after = (part.removeprefix(commonprefix([part, rest])) for part in others)  # noqa: RUF071
    return MASK.join([first, *after])

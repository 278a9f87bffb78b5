"""The words of queries and descriptions, reduced to those that APIs commonly use."""

import re
import unicodedata

from ...spelling import words

_STOP_WORDS = """
    a an the this that these those of to in on at by for from with into as about and or is are am
    was were be been do does did can could how what which who when where it its some any please want
    need there much many between
"""

# Each word on the right is read as the one on the left, in queries and in actions alike.
_SYNONYMS = {
    "create": "creates add adds new make",
    "update": "updates edit edits change changes modify modifies patch",
    "delete": "deletes remove removes destroy erase",
    "get": "gets show shows read fetch retrieve retrieves returns view see",
    "search": "searches find finds",
    "my": "me i mine authenticated current",
    "user": "someone somebody person people",
}

# A query with a word on the right may also mean the one on the left, so both are looked for.
_RELATED = {
    "create": "open start register publish send submit post put set",
    "update": "close reopen rename archive pause resume mark move set enable disable",
    "get": "check look details who what which",
    "list": "get all history recent which what who search",
    "search": "look query",
    "cancel": "stop abort",
    "trigger": "run start",
    "run": "trigger start execute",
    "user": "who account",
}

_SKIPPED = frozenset(_STOP_WORDS.split())
_CANONICAL = {other: usual for usual, others in _SYNONYMS.items() for other in others.split()}

# Chinese and Japanese put no space between words, so each of their characters is one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Korean joins particles and other words to a stem, and Thai, Lao, Burmese and Khmer use no spaces
# either. Their letters mean little alone, so each pair of neighbours stands for a word.
_PAIRED = "\uac00-\ud7a3\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_RUN = re.compile(f"([{_PAIRED}]+)|([{_UNSPACED}]|[^\\W_{_UNSPACED}{_PAIRED}]+)")


def split(text: str, *, with_names: bool = False) -> list[str]:
    """The lower-case words of a text in any script, with names such as `listUsers` taken apart."""
    found: list[str] = []
    for paired, run in _RUN.findall(unicodedata.normalize("NFC", text)):
        if paired:
            found += [paired[start : start + 2] for start in range(max(1, len(paired) - 1))]
            continue
        mixed = run.isascii() and not run[1:].islower()
        parts = words(run) if mixed else [run]
        # A product's name, such as `JavaScript`, is often typed in lower case.
        found += [*parts, run] if len(parts) == 2 and run[0].isupper() and with_names else parts
    return [word.lower() for word in found]


def keywords(text: str, *, with_names: bool = False) -> list[str]:
    """The words that a text is about, each as its usual synonym."""
    found = split(text, with_names=with_names)
    return [_CANONICAL.get(word, word) for word in found if word not in _SKIPPED]


def related(query: str) -> list[str]:
    """Words that the query lacks, and that the action it asks for may use."""
    own = {_CANONICAL.get(word, word) for word in split(query)}
    return [
        word
        for word, others in _RELATED.items()
        if word not in own and own.intersection(others.split())
    ]

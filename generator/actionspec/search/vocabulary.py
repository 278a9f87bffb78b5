"""The words of a query: those to skip, and those that APIs use for the same thing."""

import re

from ..text.spelling import words

_MOST_WORDS = 24

_FILLERS = """
    a an the this that these those of to in on at by for from with into as about and or is are am
    was were be been do does did can could how what which who when where it its some any please want
    need there much many between
"""
_SYNONYMS = """
    create add new make open start register post
    update edit change modify set patch rename
    delete remove destroy erase drop
    get show read fetch retrieve view see look check details
    list show all history recent
    search find look query
    my me i mine own self current authenticated
    user someone somebody person people account
    cancel stop abort
    run trigger execute start
"""

FILLERS = frozenset(_FILLERS.split())
_GROUPS = [line.split() for line in _SYNONYMS.strip().splitlines()]


def split(text: str) -> list[str]:
    """The lower-case words of a text in any script, with names such as `listUsers` taken apart."""
    runs = re.findall(r"[^\W_]+", text)
    return [word.lower() for run in runs for word in (words(run) if run.isascii() else [run])]


def query_words(query: str) -> list[str]:
    """The distinct words that a query is about. Fillers count only if there is nothing else."""
    found = list(dict.fromkeys(split(query)))
    return ([word for word in found if word not in FILLERS] or found)[:_MOST_WORDS]


def synonyms(word: str) -> list[str]:
    return [other for group in _GROUPS if word in group for other in group if other != word]

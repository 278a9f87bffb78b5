"""Ranking actions for a query, with the full-text search of the standard library's SQLite."""

import heapq
import math
import re
import sqlite3
import weakref
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from ...contract import Action
from .vocabulary import keywords, related, split

# One table for each: BM25 over a whole action would let a long description drown its name.
_WEIGHTS = {"name": 1, "summary": 1, "request": 1, "details": 0.5, "input": 0.3}
_RELATED_WEIGHT = 0.7
_DEPRECATED_WEIGHT = 0.7

_MAX_WORDS = 24
_CACHED_WORDS = 256
_SHORTEST_ABBREVIATION = 3
_TOPICS = 30
_FIELD_CHARACTERS = 150
_DETAIL_CHARACTERS = 2000

_NOT_PROSE = re.compile(r"https?://\S+|\{[^{}]*\}")


class Index:
    """A full-text index of actions, held in memory."""

    def __init__(self, actions: Mapping[str, Action]) -> None:
        self._names = list(actions)
        self._priors = [_prior(name, action) for name, action in actions.items()]
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        # The words that cost most, such as "list", are those that most queries have.
        self._scores = lru_cache(_CACHED_WORDS)(self._look_up)
        texts = [_texts(name, action) for name, action in actions.items()]
        for table in _WEIGHTS:
            rows = [
                (row, " ".join(keywords(text[table], with_names=table == "summary")))
                for row, text in enumerate(texts)
            ]
            self._db.execute(
                f"create virtual table {table} using fts5(words, tokenize=porter, content='')"
            )
            self._db.executemany(f"insert into {table}(rowid, words) values (?, ?)", rows)

    def best(self, query: str, visible: Collection[str], count: int) -> list[str]:
        """The names that best fit a query, among those that are `visible`."""
        terms = dict.fromkeys(list(dict.fromkeys(keywords(query)))[:_MAX_WORDS], 1.0)
        terms |= dict.fromkeys(related(query), _RELATED_WEIGHT)
        totals, matched = [0.0] * len(self._names), [0.0] * len(self._names)
        for word, weight in terms.items():
            for row, score in zip(*self._scores(word), strict=True):
                totals[row] += weight * score
                matched[row] += weight
        # An action that has more of the query's words beats one that repeats a few of them.
        ranks = {
            name: total * math.sqrt(words) * prior
            for name, total, words, prior in zip(
                self._names, totals, matched, self._priors, strict=True
            )
            if words and name in visible
        }
        if (exact := query.strip(" `")) in self._names and exact in visible:
            ranks[exact] = math.inf
        return heapq.nlargest(count, ranks, key=ranks.__getitem__)

    def topics(self, visible: Collection[str]) -> list[str]:
        """The commonest words in the names of these actions."""
        names = (name for name in self._names if name in visible)
        used = Counter(word for name in names for word in split(name) if keywords(word))
        return [word for word, _ in used.most_common(_TOPICS)]

    def _look_up(self, word: str) -> tuple[Sequence[int], Sequence[float]]:
        """The rows that have a word, and the BM25 score of each, added up over the tables."""
        # A word holds only letters and digits, so in quotes it is never FTS5 syntax. As a prefix it
        # also finds what it abbreviates, at half the score.
        is_prefix = len(word) >= _SHORTEST_ABBREVIATION or not word.isascii()
        match = f'"{word}" OR "{word}"{"*" if is_prefix else ""}'
        scores: defaultdict[int, float] = defaultdict(float)
        for table, weight in _WEIGHTS.items():
            found = f"select rowid, -rank from {table} where {table} match ?"
            for row, score in self._db.execute(found, [match]):
                scores[row] += weight * score
        return array("i", scores), array("d", scores.values())


def _prior(name: str, action: Action) -> float:
    """How likely an action is to be meant. The general ones of an API have the short names."""
    weight = _DEPRECATED_WEIGHT if action.deprecated else 1
    return weight / math.pow(len(set(split(name))) + 2, 0.7)


def _texts(name: str, action: Action) -> dict[str, str]:
    """What each table holds of an action."""
    summary, _, details = action.description.partition("\n\n")
    fields = action.input.get("properties", {})
    about = (field.get("description", "") for field in fields.values() if isinstance(field, dict))
    return {
        "name": name,
        "summary": f"{action.title or ''} {summary}",
        "request": _NOT_PROSE.sub(" ", action.binding_spec.search_text),
        "details": _NOT_PROSE.sub(" ", details[:_DETAIL_CHARACTERS]),
        "input": " ".join([*fields, *(text[:_FIELD_CHARACTERS] for text in about)]),
    }

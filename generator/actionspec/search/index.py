"""Ranking actions for a query, with SQLite's full-text search."""

import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping

from ..contract import Action
from ..text.spelling import words

_COLUMNS = ("name", "title", "description")


class Index:
    """A full-text index of actions, held in memory."""

    def __init__(self, actions: Mapping[str, Action]) -> None:
        self._names = list(actions)
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        texts = [(" ".join(words(n)), a.title or "", a.description) for n, a in actions.items()]
        for place, column in enumerate(_COLUMNS):
            self._db.execute(f"create virtual table {column} using fts5(text, tokenize=porter)")
            rows = [(row, text[place]) for row, text in enumerate(texts)]
            self._db.executemany(f"insert into {column}(rowid, text) values (?, ?)", rows)

    def best(self, query: str, shown: Collection[str], count: int) -> list[str]:
        terms = " OR ".join(f'"{word}"' for word in re.findall(r"[^\W_]+", query))
        scores: dict[str, float] = {}
        for column in _COLUMNS if terms else ():
            found = f"select rowid, rank from {column} where {column} match ?"
            for row, rank in self._db.execute(found, [terms]):
                if (name := self._names[row]) in shown:
                    scores[name] = scores.get(name, 0) + rank
        return sorted(scores, key=scores.__getitem__)[:count]

    def topics(self, shown: Collection[str]) -> list[str]:
        used = Counter(word.lower() for n in self._names if n in shown for word in words(n))
        return [word for word, _ in used.most_common(30)]

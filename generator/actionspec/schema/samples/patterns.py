"""The shortest text that some patterns match and others do not, or a proof that there is none.

Only a pattern's structure is read here. The validator says which characters each atom matches.
"""

import re
import string
from collections import deque
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from ..patterns import CODE, REPEAT, tokens
from ..validate import matcher

_MAX_STATES = 5_000
_MAX_WORK = 1_000_000

_ESCAPE = rf"{CODE}|\\[dDwWsSnrtfv]|\\[ -/:;=?@\[-`{{-~]"
_PLAIN_ATOM = re.compile(rf"{_ESCAPE}|[^\\\[{{}}]|\[\^?+(?:{_ESCAPE}|(?!--|&&|~~)[^\\\[\]])+\]")
_NO_WIDTH = re.compile(r"\\[bBAzZ1-9]|\(\?[a-z]+\)")
# Readable characters first. Beyond ASCII, only white space is in one of `.`, `\s`, `\w` and `\d`
# without being in the same ones as its neighbours.
_ALPHABET = (
    f"x{string.ascii_lowercase}1{string.digits}X{string.ascii_uppercase}-_.:{string.punctuation} é"
    + "".join(map(chr, [*range(128), 0x85, 0xA0, 0x1680, 0x180E, *range(0x2000, 0x200C)]))
    + "\u2028\u2029\u202f\u205f\u3000\ufeff\u0660\U0001f600"
)

_Build = Callable[[int], int]
"""Adds the states of one part of a pattern, given the state that follows it."""


class Search(NamedTuple):
    """The outcome of a search for a text."""

    text: str | None
    exact: bool
    """Whether each pattern was understood in full. If so, no `text` proves that none exists."""


class _TooHard(Exception):
    pass


class _Automaton:
    """The nondeterministic finite automaton of one pattern, in which state 0 accepts.

    A state has a label and its next states. The label is an atom, an anchor, or empty for a fork.
    """

    def __init__(self, pattern: str) -> None:
        self.exact = True
        self.states: list[tuple[str, list[int]]] = [("", [])]
        self._tokens = deque(tokens(pattern))
        self.start = self._choice()(0)
        if self._tokens:
            raise _TooHard
        self.atoms = {label for label, _ in self.states} - {"", "^", "$"}

    def reach(self, states: Iterable[int], anchors: tuple[str, ...]) -> frozenset[int]:
        found = set(states)
        waiting = list(found)
        while waiting:
            label, after = self.states[waiting.pop()]
            if not label or label in anchors:
                waiting += (state for state in after if state not in found)
                found.update(after)
        return frozenset([0] if 0 in found else found)

    def step(self, states: frozenset[int], atoms: frozenset[str]) -> frozenset[int]:
        moved = [self.states[s][1][0] for s in states if self.states[s][0] in atoms]
        # A match may start anywhere, and once made it stands.
        return states if 0 in states else self.reach([self.start, *moved], ())

    def _add(self, label: str, after: list[int]) -> int:
        if len(self.states) > _MAX_STATES:
            raise _TooHard
        self.states.append((label, after))
        return len(self.states) - 1

    def _choice(self) -> _Build:
        branches: list[list[_Build]] = [[]]
        while self._tokens and self._tokens[0] != ")":
            token = self._tokens.popleft()
            if token == "|":
                branches.append([])
            elif repeat := re.fullmatch(REPEAT, token):
                if not branches[-1] or (self._tokens and re.fullmatch(REPEAT, self._tokens[0])):
                    raise _TooHard
                branches[-1].append(self._repeat(branches[-1].pop(), repeat[1]))
            else:
                branches[-1].append(self._piece(token))

        def chain(pieces: list[_Build], after: int) -> int:
            for piece in reversed(pieces):
                after = piece(after)
            return after

        return lambda after: self._add("", [chain(pieces, after) for pieces in branches])

    def _piece(self, token: str) -> _Build:
        if _NO_WIDTH.fullmatch(token):
            self.exact = False
            return lambda after: after
        if not token.startswith("("):
            self.exact &= bool(_PLAIN_ATOM.fullmatch(token))
            return lambda after: self._add(token, [after])
        inner = self._choice()
        if not self._tokens:
            raise _TooHard
        self._tokens.popleft()
        self.exact &= token in ("(", "(?:") or token.endswith(">")
        return (lambda after: after) if token[-1] in "=!" else inner

    def _repeat(self, piece: _Build, quantifier: str) -> _Build:
        counts = {"*": "0,", "+": "1,", "?": "0,1"}.get(quantifier, quantifier[1:-1]).split(",")
        least = int(counts[0])
        if max(least, int(counts[-1] or 0)) > _MAX_STATES:
            raise _TooHard

        def build(after: int) -> int:
            state = after
            if not counts[-1]:
                state = self._add("", [after])
                self.states[state][1].append(piece(state))
            for _ in range(least, int(counts[-1] or 0)):
                state = self._add("", [piece(state), after])
            for _ in range(least):
                state = self._add("", [piece(state)])
            return state

        return build


@lru_cache(maxsize=1024)
def search(match: tuple[str, ...], avoid: tuple[str, ...], least: int, most: float) -> Search:
    """A text of `least` to `most` characters that matches all of `match`, and none of `avoid`."""
    try:
        automata = [_Automaton(pattern) for pattern in match + avoid]
        letters = _letters(automata)
        wanted = [True] * len(match) + [False] * len(avoid)
        return Search(_shortest(automata, wanted, letters, least, most), _exact(automata))
    except (_TooHard, ValueError, RecursionError):
        return Search(None, False)


def _exact(automata: list[_Automaton]) -> bool:
    return all(automaton.exact for automaton in automata)


def _letters(automata: list[_Automaton]) -> dict[frozenset[str], str]:
    """One character for each set of atoms that match the same characters."""
    atoms = {atom: matcher(f"^(?:{atom})$") for a in automata for atom in a.atoms}
    written = "".join(sorted(atoms))
    coded = "".join(re.findall(CODE, written)).encode().decode("unicode_escape")
    points = map(ord, written + coded)
    # A range starts and ends at a written character; white space may stand right beside either.
    near = {n for point in points if point > 126 for n in range(point - 16, point + 17)}
    extra = "".join(chr(n) for n in sorted(near) if n < 0xD800 or 0xDFFF < n <= 0x10FFFF)
    letters: dict[frozenset[str], str] = {}
    for letter in dict.fromkeys(_ALPHABET + extra):
        letters.setdefault(frozenset(atom for atom, fits in atoms.items() if fits(letter)), letter)
    return letters


def _shortest(
    automata: list[_Automaton],
    wanted: list[bool],
    letters: dict[frozenset[str], str],
    least: int,
    most: float,
) -> str | None:
    """A breadth-first search of all the automata at once."""
    queue = deque([("", tuple(a.reach([a.start], ("^",)) for a in automata))])
    seen: set[tuple[int, tuple[frozenset[int], ...]]] = set()
    steps: dict[tuple[frozenset[int], ...], dict[tuple[frozenset[int], ...], str]] = {}
    work = 0
    while queue:
        text, state = queue.popleft()
        pairs = list(zip(automata, state, strict=True))
        anchors = ("$",) if text else ("^", "$")
        if len(text) >= least and [0 in a.reach(s, anchors) for a, s in pairs] == wanted:
            return text
        if len(text) >= most:
            continue
        if state not in steps:
            work += len(letters) * (10 + sum(map(len, state)))
            steps[state] = {}
            for atoms, letter in letters.items():
                steps[state].setdefault(tuple(a.step(s, atoms) for a, s in pairs), letter)
        if (work := work + 10) > _MAX_WORK:
            raise _TooHard
        for after, letter in steps[state].items():
            if (key := (min(len(text) + 1, least), after)) not in seen:
                seen.add(key)
                queue.append((text + letter, after))
    return None

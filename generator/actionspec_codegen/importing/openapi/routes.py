"""Which operation of a description a method and a path call."""

import re
from collections.abc import Iterable

_VARIABLE = re.compile(r"\{([^{}]*)\}")


def route_of(method: str, path: str) -> str:
    """Equal for two paths that differ only in the names of their variables."""
    return f"{method} {_VARIABLE.sub('{}', path)}"


def variables(path: str) -> list[str]:
    return _VARIABLE.findall(path)


def called(method: str, path: str, routes: Iterable[str]) -> list[str]:
    """The routes that an action's request calls. Several may differ only in a `#fragment`.

    The action may put a constant where a route has a variable, and may spell out the start of the
    path that the description leaves to its `servers`.
    """
    own = _VARIABLE.sub("{}", path.partition("?")[0])
    paths = {r: re.split("[ #?]", r)[1] for r in routes if r.startswith(f"{method} ")}
    for prefix in ("", "(?:/[^/{]+)+"):
        fitting = [each for each in paths.values() if each == own] or [
            each for each in paths.values() if _fits(each, own, prefix)
        ]
        if best := max(fitting, key=lambda each: len(each.replace("{}", "")), default=None):
            return [route for route, each in paths.items() if each == best]
    return []


def _fits(template: str, path: str, prefix: str) -> bool:
    pattern = "[^/]+".join(map(re.escape, template.split("{}")))
    return re.fullmatch(prefix + pattern, path) is not None

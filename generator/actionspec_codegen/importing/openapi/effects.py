"""Whether an operation only reads, as far as its method and its names tell.

Some APIs write on a GET. A doubtful one counts as a write, which costs only a question.
"""

import re

from actionspec.spelling import words

from .operations import Operation

_READS = {"get", "list", "search", "find", "read", "fetch", "retrieve", "describe", "show", "view"}
_READS |= {"check", "query", "download", "is", "has", "count", "lookup", "compare", "return"}
_WRITES = {"logout", "signout", "logoff", "login", "signin", "delete", "remove", "destroy"}
_WRITES |= {"revoke", "unsubscribe", "cancel", "reset", "restart", "reboot", "shutdown", "purge"}
_WRITES |= {"enable", "disable", "activate", "deactivate", "create", "send", "terminate", "modify"}
_MAYBE_WRITES = {"update", "add", "set", "start", "stop", "execute", "approve", "reject", "put"}
_MAYBE_WRITES |= {"confirm", "clear", "kill", "submit", "subscribe", "upload", "edit", "attach"}
_MAYBE_WRITES |= {"uninstall", "publish", "unpublish", "invalidate", "detach", "register"}
"""Many of these are nouns too, as in `rule_set` or `StopPoint`."""
_ANY_WRITE = _WRITES | _MAYBE_WRITES
_METHOD = re.compile(r"^GET[_ -]|(Using)?GET(_\d+)?$|[_-]get$|Get$")
"""How generators add the method to an id. It says nothing about what the operation does."""


def is_read_only(operation: Operation) -> bool:
    """Whether it is a GET or a HEAD that is not named like a write, as a logout is."""
    if operation.method not in ("GET", "HEAD"):
        return False
    steps = re.split("[/:.]", operation.path.partition("#")[0].rstrip("/"))
    if "".join(_words(steps[-1])) in _WRITES and "{" not in steps[-1]:
        return False
    stated = operation.id.rpartition("/")[2]
    stated = stated or next((step for step in reversed(steps) if "{" not in step), "")
    name = _words(_METHOD.sub("", stated))
    first = "".join(name[:1])
    summary_verb = "".join(_words(operation.summary)[:1]).removesuffix("s")
    if first in _WRITES:
        return False
    if summary_verb in _READS or not _READS.isdisjoint(name):
        return True
    telling = [first] if _METHOD.search(stated) else name
    return _ANY_WRITE.isdisjoint([*telling, summary_verb])


def _words(text: str) -> list[str]:
    spaced = " ".join(words(text)).lower()
    return re.sub(r"\b(log|sign) (out|off|in)\b", r"\1\2", spaced).split()

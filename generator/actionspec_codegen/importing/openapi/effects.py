"""Whether an operation only reads, deletes or hands out a credential, as far as names tell.

Some APIs write on a GET. A doubtful one counts as a write, which costs only a question.
"""

import re
from itertools import pairwise, takewhile
from typing import Any

from actionspec.spelling import names_a_credential, words

from ...sources.descriptions import Description
from .operations import Operation

SAFE_METHODS = ("GET", "HEAD", "QUERY", "SEARCH", "PROPFIND", "REPORT")

_READS = {"get", "list", "search", "find", "read", "fetch", "retrieve", "describe", "show", "view"}
_READS |= {"check", "query", "download", "is", "has", "count", "lookup", "compare", "return"}
_READS |= {"watch", "wait"}
_WRITES = {"logout", "signout", "logoff", "login", "signin", "delete", "remove", "destroy"}
_WRITES |= {"revoke", "unsubscribe", "cancel", "reset", "restart", "reboot", "shutdown", "purge"}
_WRITES |= {"enable", "disable", "activate", "deactivate", "create", "send", "terminate", "modify"}
_WRITES |= {"generate", "regenerate", "rotate", "renew", "connect", "disconnect", "exec", "invoke"}
_WRITES |= {"resend", "toggle", "flush", "impersonate", "unlock"}
_MAYBE_WRITES = {"update", "add", "set", "start", "stop", "execute", "approve", "reject", "put"}
_MAYBE_WRITES |= {"confirm", "clear", "kill", "submit", "subscribe", "upload", "edit", "attach"}
_MAYBE_WRITES |= {"uninstall", "publish", "unpublish", "invalidate", "detach", "register"}
_MAYBE_WRITES |= {"refresh", "trigger", "run", "sync", "accept", "authorize", "verify", "save"}
_MAYBE_WRITES |= {"move", "rename", "mark", "retry", "pause", "resume", "apply", "provision"}
_MAYBE_WRITES |= {"open", "push", "close", "complete", "completed", "failed", "exchange", "join"}
"""Many of these are nouns too, as in `rule_set` or `StopPoint`."""
_ANY_WRITE = _WRITES | _MAYBE_WRITES
_DELETES = re.compile(
    r"(bulk|batch)?(delete|remove)(?![drs]$).*|del|destroy|purge|drop|erase|wipe|truncate|prune"
    r"|clear|flush|expunge|trash|discard|revoke|terminate|uninstall"
)
"""A path may run its words together, as in `deleterange`."""
_METHOD = re.compile(r"^GET[_ -]|(Using)?GET(_\d+)?$|[_-]get$|Get$")
"""How generators add the method to an id. It says nothing about what the operation does."""

_CREDENTIAL_WORDS = {"kubeconfig", "jwt", "keypair", "oauth"}
_HOLDERS = {"value", "data", "key", "kubeconfig", "jwt"}
"""The fields in which an answer about a credential would hold it."""
_ISSUED = re.compile(
    "(access|refresh)_?token|(private|secret|api)_?key|secret_?access_?key", re.IGNORECASE
)
_FEW_FIELDS = 6
_SHOWS = {"include", "includes", "show", "with", "return", "expand", "embed", "fields", "expose"}
_UNMASKS = re.compile("reveal|decrypt|(un)?(mask|redact|obfuscat)|sensitive$")


def is_read_only(operation: Operation) -> bool:
    """Whether its method is safe, and it is not named like a write, as a logout is."""
    if operation.method not in SAFE_METHODS:
        return False
    if operation.verb:
        return operation.verb != "connect"
    if operation.method not in ("GET", "HEAD"):
        return True
    steps = _steps(operation)
    if "{" not in steps[-1] and not _WRITES.isdisjoint(_words(steps[-1])[:1]):
        return False
    stated = operation.id.rpartition("/")[2] or _subject(operation)
    name = _words(_METHOD.sub("", stated))
    first = "".join(name[:1])
    summary_verb = _summary_verb(operation)
    if first in _WRITES or any(a in ("or", "and") and b in _WRITES for a, b in pairwise(name)):
        return False
    if not _READS.isdisjoint(name):
        return True
    telling = [first] if _METHOD.search(stated) else name
    if summary_verb in _READS:
        return _WRITES.isdisjoint(telling)
    return _ANY_WRITE.isdisjoint([*telling, summary_verb])


def deletes(operation: Operation) -> bool:
    """Whether a write is a DELETE, or its id, the end of its path or its summary says as much."""
    verb = _summary_verb(operation)
    said = [operation.method.lower(), *_words(f"{operation.id} {_subject(operation)}"), verb]
    return any(map(_DELETES.fullmatch, said))


def may_give_a_credential(operation: Operation, api: Description) -> bool:
    """Whether a caller can ask it for one, it is named for one, or it answers little else."""
    if operation.method == "HEAD":
        return False
    if _can_ask_for_secrets(operation, api):
        return True
    fields = [f for content in operation.json_answers for f in _answer_fields(content.schema, api)]
    texts = {name: shape for name, shape in fields if _may_be_text(shape)}
    secrets = [name for name in texts if names_a_credential(name)]
    if any(map(_is_about_a_credential, (_subject(operation), _METHOD.sub("", operation.id)))):
        is_open = any(
            api.shape(c.schema).get("additionalProperties") for c in operation.json_answers
        )
        return bool(secrets) or is_open or not fields or not _HOLDERS.isdisjoint(texts)
    # A large record's `password` is mostly there because requests share the schema.
    return any(
        len(fields) <= _FEW_FIELDS
        or _ISSUED.fullmatch(name)
        or (name == "password" and texts[name].get("readOnly"))
        for name in secrets
    )


def _can_ask_for_secrets(operation: Operation, api: Description) -> bool:
    """Whether it has a switch such as `include_secrets`, `reveal` or `expand=credentials`."""
    inputs = {p.name: p.schema for p in operation.parameters if p.place != "path"}
    inputs |= api.fields(operation.body.schema) if operation.body else {}
    for name, schema in inputs.items():
        forms = list(map(api.shape, api.members(schema, "allOf", "anyOf", "oneOf")))
        forms += [api.shape(form["items"]) for form in forms if "items" in form]
        first = "".join(_words(name)[:1])
        is_flag = any("boolean" in str(form.get("type")) for form in forms)
        if first in _SHOWS:
            choices = [str(value) for form in forms for value in api.items(form.get("enum"))]
            if any(map(_mentions_secrets, [name, *choices])):
                return True
        elif is_flag and first not in ("has", "is") and _mentions_secrets(name):
            return True
    return False


def _mentions_secrets(name: str) -> bool:
    parts = [word for word in _words(name) if word not in _SHOWS]
    starts = ("_".join(parts[: end + 1]) for end in range(len(parts)))
    return any(map(_UNMASKS.match, parts)) or any(map(_is_about_a_credential, starts))


def _answer_fields(schema: Any, api: Description) -> list[tuple[str, dict[str, Any]]]:
    """Returns the fields of an answer, and those of the records that it only wraps."""

    def fields_of(holder: Any) -> list[tuple[str, dict[str, Any]]]:
        fields = api.fields(api.shape(holder).get("items", holder))
        return [(name, api.shape(field)) for name, field in fields.items()]

    own = fields_of(schema)
    return (
        own + [f for _, shape in own for f in fields_of(shape)] if len(own) <= _FEW_FIELDS else own
    )


def _may_be_text(field: dict[str, Any]) -> bool:
    return not field.get("writeOnly") and field.get("type") not in ("boolean", "integer")


def _is_about_a_credential(name: str) -> bool:
    about = takewhile(lambda word: word not in ("for", "by", "of", "with"), _words(name))
    singular = [word if word == "access" else word.removesuffix("s") for word in about]
    # The signing key that an API shows is the public one, and an authorization is a record.
    if {"signing", "authorization"} & set(singular):
        return False
    return names_a_credential("_".join(singular)) or not _CREDENTIAL_WORDS.isdisjoint(singular)


def _steps(operation: Operation) -> list[str]:
    return re.split("[/:.]", re.split("[#?]", operation.path)[0].rstrip("/"))


def _subject(operation: Operation) -> str:
    """Returns the last step of its path that is not a variable."""
    return next((step for step in reversed(_steps(operation)) if "{" not in step), "")


def _summary_verb(operation: Operation) -> str:
    return "".join(_words(operation.summary)[:1]).removesuffix("s")


def _words(text: str) -> list[str]:
    spaced = " ".join(words(text)).lower()
    return re.sub(r"\b(log|sign) (out|off|in)\b", r"\1\2", spaced).split()

"""The `upstreams` of a spec: where each API or MCP server is, and how to sign in to it."""

import re
from typing import Any

from actionspec.contract import placeholders
from actionspec.contract.upstreams import (
    Auth,
    Tls,
    Upstream,
    base_url_problem,
    is_credential,
    split_at_caller,
)
from actionspec.schema.redact import has_secrets
from actionspec.urls import may_get_credentials

from ...reading.scope import Scope
from ...reading.yaml.nodes import Entry, Map, Node, Scalar, Seq
from ...reading.yaml.read import Section
from . import language
from .answer import read_fail_when
from .templates import TemplateReader, key_places

_INSECURE = "use https, or add `insecure: true` to the upstream if its network is private"


def read_upstreams(node: Node, scope: Scope) -> dict[str, Upstream]:
    """Each upstream by name. One with a problem is kept, so that its actions do not miss it."""
    entries = scope.reader.entries(node)
    return {name: _upstream(entry, scope) for name, entry in sorted(entries.items())}


def _upstream(entry: Entry, scope: Scope) -> Upstream:
    reader, templates = scope.reader, TemplateReader(scope)
    hints = dict.fromkeys(("baseUrl", "base_url", "host"), "did you mean `url`?")
    hints["args"] = "put the arguments in `command`, after the program"
    keys = reader.section(entry.value, language.UPSTREAM, "an upstream", hints)
    if "command" in keys:
        return _child(keys, scope)
    if "env" in keys and "url" in keys:
        message = "only an upstream with a `command` has `env`"
        reader.report(keys["env"].place, "wrong-value", message, "send a credential in `headers`")
    reader.require(entry.value, keys, ["url"], f"the upstream `{entry.key.text}`")
    insecure = bool(keys.read("insecure", reader.flag))
    upstream = Upstream(
        url=keys.read("url", lambda url: _url(url, templates)) or "",
        headers=_constants(keys, "headers", templates),
        query=_constants(keys, "query", templates),
        cookies=_constants(keys, "cookies", templates),
        auth=keys.read("auth", lambda auth: _auth(auth, templates, insecure)),
        insecure=insecure,
        tls=keys.read("tls", lambda tls: _tls(tls, templates)),
        lenient=bool(keys.read("lenient", reader.flag)),
        select_fields=bool(keys.read("selectFields", reader.flag)),
        fail_when=keys.read("failWhen", lambda node: read_fail_when(node, scope)),
    )
    if not insecure and _is_cleartext(upstream.url) and _has_credentials(upstream, scope):
        message = "this upstream's credentials would cross the network in clear"
        reader.report(keys["url"].place, "insecure-upstream", message, _INSECURE)
    return upstream


def _child(keys: Section, scope: Scope) -> Upstream:
    """An MCP server that is started by `command`."""
    reader, templates, node = scope.reader, TemplateReader(scope), keys["command"]
    for key in [key for key in keys if key not in ("command", "env")]:
        message = f"an upstream with a `command` has no `{key}`"
        reader.report(keys[key].place, "wrong-value", message, f"remove `{key}` or `command`")

    def text(part: Node) -> str:
        if not (isinstance(part, Scalar) and placeholders.uses_caller(part.text)):
            return templates.text(part)
        message = "all callers share one process, so `caller` has no meaning here"
        reader.report(part.place, "shared-session", message, "use a setting, or `arguments`")
        return ""

    command = tuple(map(text, node.items)) if isinstance(node, Seq) else ()
    if not command:
        reader.expected(node, "a program and its arguments, as in [node, server.js]")
    env = keys.read("env", reader.entries) or {}
    for name, entry in env.items():
        if not re.fullmatch(r"[^=\s\0]+", name):
            message = f"a variable cannot be named `{name}`"
            reader.report(entry.key.place, "bad-name", message, "write it as in `NAME: value`")
    # With an empty command, its actions would take it for an API.
    return Upstream(command=command or ("",), env={k: text(e.value) for k, e in env.items()})


def _url(node: Node, templates: TemplateReader) -> str:
    url = templates.text(node, absent_ok=True).strip()
    base, _ = split_at_caller(url)
    # Settings are known only at start, where the whole URL is checked again.
    sample = placeholders.substitute(base, lambda name: "1")
    if base.startswith("{settings."):
        sample = "https://" + sample
    if not isinstance(node, Map) and (problem := base_url_problem(sample)):
        fix = 'write it as in "https://api.example.com/v1" or "{settings.base_url}"'
        if base != url:
            problem, fix = "has the caller in its host", "use `caller` only in the path"
        templates.reader.report(node.place, "bad-url", f"this URL {problem}", fix)
    return url


def _is_cleartext(url: str) -> bool:
    """Whether the spec itself shows that the URL is plain HTTP to another machine."""
    origin = re.match(r"http://[^/{}]+(?=/|$)", url, re.IGNORECASE)
    return origin is not None and not may_get_credentials(origin[0])


def _has_credentials(upstream: Upstream, scope: Scope) -> bool:
    settings = scope.settings.get("properties", {})
    secrets = {f"settings.{name}" for name, schema in settings.items() if has_secrets(schema)}
    sent = [*upstream.headers.items(), *upstream.query.items(), ("url", upstream.url)]
    return bool(upstream.auth or upstream.cookies) or any(
        is_credential(name, template, secrets) for name, template in sent
    )


def _constants(keys: Section, kind: str, templates: TemplateReader) -> dict[str, str]:
    entries = keys.read(kind, templates.reader.entries) or {}
    templates.check_names(kind, key_places(entries))
    values = {name: templates.text(entry.value, absent_ok=True) for name, entry in entries.items()}
    for name, value in values.items() if kind == "headers" else ():
        templates.check_header_text(value, entries[name].value.place)
    return values


def _tls(node: Node, templates: TemplateReader) -> Tls:
    reader = templates.reader
    no_way = "a certificate is always verified; give its issuer as `ca`"
    hints = dict.fromkeys(("verify", "insecure", "skipVerify", "insecureSkipVerify"), no_way)
    keys = reader.section(node, language.TLS, "`tls`", hints)
    if "key" in keys and keys.lacks("cert"):
        reader.report(node.place, "missing-key", "`tls` has a `key` and no `cert`", "add `cert`")
    paths = {key: templates.text(value, absent_ok=True) for key, value in keys.items()}
    for key, path in paths.items():
        if placeholders.uses_caller(path):
            message = "all callers share an upstream's connections, so `caller` has no meaning here"
            reader.report(keys[key].place, "unknown-placeholder", message, "use a setting")
        elif "-----BEGIN" in path:
            message, fix = f"`{key}` is the path of a file", "save this text, and give its path"
            reader.report(keys[key].place, "wrong-value", message, fix)
    return Tls(**paths)


def _auth(node: Node, templates: TemplateReader, insecure: bool) -> Auth | None:
    reader = templates.reader
    known = len(reader.problems)
    bearer = 'write `headers: {Authorization: "Bearer {settings.token}"}` beside `url`'
    kinds = reader.section(node, language.AUTH, "`auth`", {"bearer": bearer, "token": bearer})
    if len(kinds) != 1:
        if len(reader.problems) == known:
            message = "`auth` has exactly one of " + ", ".join(language.AUTH)
            reader.report(node.place, "wrong-value", message, "give one")
        return None
    ((kind, inner),) = kinds.items()
    schema = language.AUTH[kind]
    keys = reader.section(inner, schema["properties"], f"`{kind}`")
    reader.require(inner, keys, schema["required"], f"`{kind}`")
    values: dict[str, Any] = {
        key: [templates.text(item, absent_ok=True) for item in reader.items(value)]
        if key == "scopes"
        else templates.text(value, absent_ok=True)
        for key, value in keys.items()
    }
    if kind != "basic":
        _check_grant(keys, values, templates, insecure)
    return Auth.model_validate({kind: values}) if len(reader.problems) == known else None


def _check_grant(
    keys: Section, values: dict[str, Any], templates: TemplateReader, insecure: bool
) -> None:
    reader = templates.reader
    for key, value in values.items():
        if placeholders.uses_caller(value):
            message = "the server signs in to an issuer as itself, so `caller` has no meaning here"
            fix = "use a setting; for each user's own credentials, use the `credentials` hook"
            reader.report(keys[key].place, "unknown-placeholder", message, fix)
    if not insecure and _is_cleartext(values.get("tokenUrl", "")):
        message = "the client secret would cross the network in clear"
        reader.report(keys["tokenUrl"].place, "insecure-upstream", message, _INSECURE)

"""Real API descriptions, imported and called: a seeded sample, or with ACTIONSPEC_SLOW=1, all.

Arguments are made from each imported input, and answers from the document's own schemas. The mock
records each request, and openapi-core judges it by the document.
"""

import base64
import itertools
import json
import os
import random
import subprocess
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import jsonschema
import pytest
from actionspec import Caller
from actionspec.contract.placeholders import names
from actionspec.contract.upstreams import encoding_of
from actionspec.pipeline.calls import Success
from actionspec.schema.node import SchemaNode
from actionspec.schema.samples.values import samples

from actionspec_codegen.importing.openapi.convert import Choices, draft_from_description
from actionspec_codegen.importing.openapi.operations import read_operations
from actionspec_codegen.sources.descriptions import read_description
from support import needs
from support.node import npm_package
from support.upstream import Reply, calling
from support.values import Values

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

DOCUMENTS = {
    "petstore": "openapi.yaml",
    "gitea": "swagger.v1.json",
    "kratos": "api.json",
    "airflow": "v2-rest-api-generated.yaml",
    "discord": "openapi.json",
    "stripe": "spec3.yaml",
    "github": None,
}
SAMPLE = 20
STRANGER = "not-in-the-document"


def described(name):
    if DOCUMENTS[name]:
        path = needs.shared(f"openapi/{name}/{DOCUMENTS[name]}")
    else:
        path = npm_package("@octokit/openapi") / "generated/api.github.com.json"
    return read_description(path.read_bytes(), path.name, path.parent)


def imported(description, project, url):
    """A server whose every upstream is `url`, and the operation behind each of its actions."""
    operations = read_operations(description)
    only = []
    if len(operations) > SAMPLE and not os.environ.get("ACTIONSPEC_SLOW"):
        operations = random.Random(1).sample(operations, SAMPLE)
        only = [operation.id for operation in operations]
    draft = draft_from_description(description, "demo", Choices(only=only))
    # Stripe's objects refer to each other, so an answer drawn from its schemas can be very large.
    draft.server["maxResultBytes"] = 16_000_000
    done = draft.finish("demo")
    urls = [u.url.removeprefix("{settings.")[:-1] for u in done.spec.contract.upstreams.values()]
    server = project.build(done.text.encode()).server(settings=dict.fromkeys(urls, url))
    assert len(server.actions) >= 0.99 * len(operations)
    by_label = {operation.label: operation for operation in operations}
    # The judge would still hold these to a check that the document's own example fails.
    loosened = {note.partition(":")[0] for note in done.notes if "its own example fails" in note}
    kept = [name for name in server.actions if name not in loosened]
    return server, {name: by_label[draft.labels[name]] for name in kept}


def places(value):
    """The container and key of each scalar in a JSON value."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        if isinstance(value[key], dict | list):
            yield from places(value[key])
        else:
            yield value, key


def scalars(value):
    return [holder[key] for holder, key in places([value])]


def argument_sets(action):
    """The smallest valid arguments, and ones with every field that can go with the others."""
    accepts = SchemaNode(action.input).accepts
    smallest, *others = itertools.islice(samples(action.input), 300)
    fullest = smallest
    for other in others:
        for key, value in other.items():
            is_fuller = key not in fullest or len(scalars(value)) > len(scalars(fullest[key]))
            if is_fuller and key != "_fields" and accepts(fullest | {key: value}):
                fullest = fullest | {key: value}
    http = action.http
    files = [p.value for p in (http.form or {}).values() if getattr(p, "style", "") == "file"]
    in_base64 = set(names([files, http.body if encoding_of(http.encoding) == "binary" else None]))
    return [
        marked(json.loads(json.dumps(each)), accepts, in_base64) for each in (smallest, fullest)
    ]


def marked(arguments, accepts, in_base64):
    """With each text and number made one of a kind, and awkward, wherever it stays valid."""
    for number, (holder, key) in enumerate(places(arguments), 1000):
        plain = holder[key]
        # The second is base64 too.
        texts = [f"v{number} é&=+%?#;", f"v{number}abc"]
        if any(holder is arguments[n] or key == n for n in in_base64 & arguments.keys()):
            del texts[0]
        for holder[key] in [*{str: texts, int: [number]}.get(type(plain), []), plain]:
            if accepts(arguments):
                break
    return arguments


def form_of(request):
    """The names and texts of a form or multipart body."""
    media_type = request.headers.get("content-type", "")
    if "multipart" in media_type:
        return [(part.name, part.content.decode(errors="replace")) for part in request.parts]
    return request.form if "urlencoded" in media_type else None


def uncarried(arguments, request):
    """The values that appear nowhere in the request."""
    texts = [unquote(request.path), *(text for _, text in request.query), *request.headers.values()]
    texts += map(unquote, request.cookies.values())
    typed, media_type = [], request.headers.get("content-type", "")
    if "json" in media_type:
        typed = [(isinstance(value, bool), value) for value in scalars(request.json)]
    elif "urlencoded" in media_type:
        texts += [text for _, text in request.form]
    else:
        parts = request.parts if "multipart" in media_type else []
        texts += [part.filename or "" for part in parts]
        for content in [part.content for part in parts] or [request.body]:
            texts += [content.decode(errors="replace"), base64.b64encode(content).decode()]
    return [
        value
        for value in scalars(arguments)
        if (isinstance(value, bool), value) not in typed
        and not any(
            (value if isinstance(value, str) else json.dumps(value)) in text for text in texts
        )
    ]


def reply_for(document, operation, seed):
    """An answer that follows the document, and has one key more."""
    if not operation.json_answers:
        return Reply(b"text" if operation.answer_bodies else b"")
    schema = operation.json_answers[0].schema
    body = Values(document | {"allOf": [schema]}, seed).fitting()
    records = body if isinstance(body, list) else [body]
    for record in records:
        if isinstance(record, dict) and record:
            record[STRANGER] = next(iter(record.values()))
    return Reply(body)


def untrimmed(answer, result, schema):
    """How a result differs from the answer, but for the key that the document lacks and nulls."""
    if isinstance(answer, list) and isinstance(result, list) and len(answer) == len(result):
        pairs = zip(answer, result, strict=True)
        return [fault for pair in pairs for fault in untrimmed(*pair, schema.get("items", {}))]
    if not isinstance(answer, dict) or not isinstance(result, dict):
        return [] if answer == result else [f"{answer!r} became {result!r}"[:200]]
    closed = schema.get("additionalProperties") is False
    faults = [f"kept {STRANGER}"] if closed and STRANGER in result else []
    for key, value in answer.items():
        if key in result:
            faults += untrimmed(value, result[key], schema.get("properties", {}).get(key, {}))
        elif value is not None and key != STRANGER and schema.get("properties"):
            faults.append(f"lost {key}")
    return faults


def answer_faults(action, reply, result):
    faults = [
        e.message[:200] for e in jsonschema.Draft202012Validator(action.output).iter_errors(result)
    ]
    if isinstance(reply.body, bytes):
        return faults
    schema = action.output
    if isinstance(action.http.result, dict):
        key = next((key for key, value in action.http.result.items() if value == "{body}"), "...")
        if key != "...":
            result, schema = result.get(key), schema["properties"][key]
    return faults + untrimmed(reply.body, result, schema)


def judged(document, sent):
    """What openapi-core has against each request."""
    requests = [
        {
            "template": operation.path,
            "method": request.method,
            "path": unquote(request.path),
            "query": request.query,
            "headers": request.headers.multi_items(),
            "cookies": [(name, unquote(text)) for name, text in request.cookies.items()],
            "form": form_of(request),
            "body": base64.b64encode(request.body).decode(),
        }
        for operation, request in sent
    ]
    command = [needs.program("openapi-core-python"), Path(__file__).with_name("judge_requests.py")]
    given = json.dumps({"document": document, "requests": requests})
    return json.loads(subprocess.check_output(command, input=given, text=True))


async def call_each(server, operations, document, api):
    """What went wrong, and each request that was sent with its operation."""
    faults, sent = [], []
    async with calling(server, Caller("ada")) as calls:
        for name, operation in operations.items():
            action = server.actions[name]
            for seed, arguments in enumerate(argument_sets(action)):
                api.reset()
                api.script(reply := reply_for(document, operation, seed))
                outcome = await calls.outcome(name, arguments)
                if isinstance(outcome, Success):
                    found = answer_faults(action, reply, outcome.value)
                else:
                    found = [outcome.body]
                for request in api.requests:
                    found += [f"did not send {value!r}" for value in uncarried(arguments, request)]
                    sent.append((operation, request))
                faults += [f"{operation.label}: {fault}" for fault in found]
    return faults, sent


@pytest.mark.parametrize("name", DOCUMENTS)
async def test_each_operation_sends_every_value_and_trims_its_answer(project, api, name):
    description = described(name)
    server, operations = imported(description, project, api.url)
    faults, sent = await call_each(server, operations, description.root, api)
    assert not faults, "\n".join(faults)
    assert len(sent) == 2 * len(operations)
    if description.version == "2.0":
        return  # openapi-core does not read Swagger.
    # A few requests are spoilt, to show that the judge can refuse.
    spoilt = [(op, replace(r, body=b"7")) for op, r in sent if r.body.startswith(b'{"')][:3]
    spoilt += [(op, replace(r, target="/elsewhere")) for op, r in sent[:1]]
    verdicts = judged(description.root, sent + spoilt)
    assert all(verdicts[len(sent) :])
    for (operation, _), problems in zip(sent, verdicts, strict=False):
        faults += [f"{operation.label}: {problem}" for problem in problems]
    assert not faults, "\n".join(faults)

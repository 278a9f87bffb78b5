"""Every read of an imported server, compared with a direct request to the same real API."""

import base64
import json
import re

from actionspec.pipeline.calls import Success


async def compare_reads(calls, direct, arguments_of):
    """The names of the reads that were compared, and what each one lost without a note."""
    compared, losses = [], {}
    for name, action in calls.server.actions.items():
        if action.http.method != "GET" or (arguments := arguments_of(name, action)) is None:
            continue
        template = action.http.path_template.replace("{+", "{")
        query = {key: value for key, value in arguments.items() if f"{{{key}}}" not in template}
        path = re.sub(r"\{(.*?)\}", lambda found, given=arguments: str(given[found[1]]), template)
        before = direct.get(path, params=query, follow_redirects=True)
        if not before.is_success:
            continue
        outcome = await calls.outcome(name, arguments)
        if not isinstance(outcome, Success):
            losses[name] = outcome.body
            continue
        # A value that changes by itself, such as a version or a time, differs in only one of these.
        after = direct.get(path, params=query, follow_redirects=True)
        first, second = (_lost(answer, outcome.value, action.http.result) for answer in (before, after))  # fmt: skip
        compared.append(name)
        if lost := first & second:
            losses[name] = sorted(lost)[:5]
    return compared, losses


def _lost(answer, result, mapping):
    """Each path and value of the answer that is not in the result, not null, and in no note."""
    notes = " ".join(result.get("_notes", ())) if isinstance(result, dict) else ""
    key = next((k for k, v in mapping.items() if v == "{body}"), "...") if isinstance(mapping, dict) else "..."  # fmt: skip
    ours = result if key == "..." else result.get(key)
    if isinstance(ours, dict) and {"data", "mimeType"} <= ours.keys():
        return set() if base64.b64decode(ours["data"]) == answer.content else {("", "its bytes")}
    if not answer.content or ours == answer.text:
        return set()
    kept = set(_leaves(ours, ()))
    named = set(re.findall(r"`([^`]*)`", notes))
    start = () if key == "..." else (key,)
    return {
        (".".join(path), value)
        for path, value in set(_leaves(answer.json(), ())) - kept
        if not any(".".join(start + path[:end]) in named for end in range(len(path) + 1))
    }


def _leaves(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, path)
    elif value is not None:
        yield path, json.dumps(value)


def required_arguments(action, known):
    """A value for each required field: the known one of its name, or else one that fits."""
    arguments = {}
    for field in action.input.get("required", ()):
        schema = action.input["properties"][field]
        usual = schema.get("enum", [1 if schema.get("type") == "integer" else "1"])[0]
        arguments[field] = known.get(field, usual)
    return arguments

"""Two versions of a one-action server, each given by what it adds to the plainest one."""

import json

from actionspec_codegen.review.diff.servers import diff
from actionspec_codegen.review.sides import of_spec
from support.project import spec_of

A = {"fields": {"kind": {"enum": ["a"]}, "x": "string"}}
B = {"fields": {"kind": {"enum": ["b"]}, "y": "string"}}
C = {"fields": {"kind": {"enum": ["c"]}, "z": "string"}}


def document(server=None, error=None, types=None, actions=None, settings=None, **keys):
    action = {"description": "Act.", "caller": "authenticated", "readOnly": False} | keys
    whole = {
        "server": {"name": "demo"} | (server or {}),
        "types": types,
        "settings": settings,
        "actions": {"act": action},
    }
    if error is not None:
        action.setdefault("errors", ["Oops"])
        whole["errors"] = dict.fromkeys(action["errors"], {"message": "Oops."} | error)
    whole["actions"] |= actions or {}
    return of_spec(spec_of(json.dumps({key: value for key, value in whole.items() if value})))


def changes(old, new):
    sides = [[] if keys is None else [document(**keys)] for keys in (old, new)]
    return diff(*sides, {}, alone=True).findings

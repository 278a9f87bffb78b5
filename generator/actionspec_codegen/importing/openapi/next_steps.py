"""What an import prints last: the commands from the new spec to a running server."""

from pathlib import Path

from actionspec.models.settings import variable_name
from actionspec.schema.walk import Schema

from ...diagnostics import printable
from ...spec import Spec
from ..save import build_commands
from .upstreams import TLS_SETTINGS


def next_steps(spec: Spec, out: Path, caller: str) -> str:
    """Returns the text for a spec that has been saved as `out`."""
    settings = (spec.contract.settings or {})["properties"]
    credentials = [
        name
        for name, setting in settings.items()
        if name not in TLS_SETTINGS and ("format" not in setting or name.endswith("token_url"))
    ]
    url, *_ = settings["base_url"].get("examples", ["URL"])
    commands = build_commands(out)
    for name in credentials:
        commands += [_comment(settings[name]), f"export {variable_name(spec.package, name)}=..."]
    commands.append(_comment(settings["base_url"]))
    signed_in = "" if caller == "anyone" else " --caller me"
    commands.append(f"python -m generated.{spec.package} stdio{signed_in} --base-url {url}")
    return "\n  ".join(["Review what may write and who may call. Then:", *commands])


def _comment(setting: Schema) -> str:
    return f"# {printable(setting['description'])}"

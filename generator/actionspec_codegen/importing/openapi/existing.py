"""For `--add`: which operations a spec has already, and which of its upstreams serve new ones."""

from actionspec.contract import placeholders

from ... import names
from ...reading.yaml.nodes import entries_at
from ...spec import Spec
from ..draft import Draft
from .operations import Operation
from .routes import called, route_of
from .upstreams import Upstreams


class ExistingSpec:
    """A spec that was imported from a description, and may have been edited in any way since."""

    def __init__(self, spec: Spec, every: dict[str, Operation]) -> None:
        self.spec, self.contract = spec, spec.contract
        routes = {route_of(o.method, o.path): name for name, o in every.items()}
        self._upstreams: dict[str, str] = {}
        """The spec's upstream for each operation that it calls, by the operation's name."""
        for name, action in self.contract.actions.items():
            if http := action.http:
                found = [routes[r] for r in called(http.method, http.path_template, routes)]
                if len(found) == 1 or name in found:
                    self._upstreams[name if name in found else found[0]] = http.upstream
        self._every = every
        self.operations = [every[name] for name in self._upstreams]

    def lacking(self, operations: dict[str, Operation], draft: Draft) -> dict[str, Operation]:
        """Returns the operations that no action calls, less those whose name is taken."""
        taken = {names.function_name(name): name for name in self.contract.actions}
        new = {}
        for name, operation in operations.items():
            if name in self._upstreams:
                continue
            if other := taken.get(names.function_name(name)):
                draft.leave_out(name, f"the spec has an action {other} that does something else")
            else:
                new[name] = operation
        return new

    def adopt(self, draft: Draft, upstreams: Upstreams) -> None:
        """Points a draft's actions at the spec's upstreams, and finds what the spec lacks."""
        own = self.contract.upstreams
        same = {name: name for name in upstreams.upstreams if name in own}
        main = next(iter(upstreams.upstreams))
        same |= {main: next(iter(own))} if len(own) == 1 else {}
        same |= {upstreams.name_of(self._every[n]): name for n, name in self._upstreams.items()}
        if not self._upstreams and main in same:
            draft.note(f"no action calls this API yet, so check that {same[main]} is its upstream")
        added = {}
        for name, keys in list(draft.actions.items()):
            if "overflow" in keys and not self.contract.server.max_result_bytes:
                keys["maxResultBytes"] = draft.server["maxResultBytes"]
            wanted = keys["http"]["upstream"]
            if wanted in same:
                keys["http"]["upstream"] = same[wanted]
            elif self._names_its_upstreams():
                added[wanted] = upstreams.upstreams[wanted]
            else:
                fix = f"first write `upstream: {next(iter(own))}` in the `http` of each action"
                draft.leave_out(name, f"it needs a second upstream, so {fix}")
        used = set(placeholders.names([added, [keys["http"] for keys in draft.actions.values()]]))
        declared = (self.contract.settings or {}).get("properties", {})
        settings = {
            key: setting
            for key, setting in upstreams.settings.items()
            if f"settings.{key.rstrip('?')}" in used and key.rstrip("?") not in declared
        }
        draft.additions = {"settings": settings, "upstreams": added}
        # The draft is first checked by itself, so it needs upstreams of the same names.
        draft.sections["upstreams"] = {same.get(n, n): u for n, u in upstreams.upstreams.items()}

    def _names_its_upstreams(self) -> bool:
        actions = [entry.value for entry in entries_at(self.spec.document, "actions").values()]
        requests = (entries_at(action, "http") for action in actions)
        return all("upstream" in http for http in requests if http)

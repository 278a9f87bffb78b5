"""Where each `$ref` of a schema leads: by JSON pointer, `$anchor` or `$id`.

The validator has a resolver too, but it gives a copy of the target and not its place.
"""

from functools import cached_property
from urllib.parse import urljoin

from .walk import Schema, descendants, pointer_to, resolve


class References:
    """The resolver of one 2020-12 document. Nothing outside the document is ever looked up."""

    def __init__(self, root: Schema) -> None:
        self._root = root

    def locate(self, reference: str, holder: str = "#") -> str | None:
        """The pointer, from the root, of what `reference` names in the schema at `holder`."""
        address, _, fragment = reference.partition("#")
        resource = self._resource_around(holder)
        if address:
            addresses, _ = self._index
            wanted = urljoin(addresses.get(resource, ""), address)
            found = next((place for place, own in addresses.items() if own == wanted), None)
            if found is None:
                return None
            resource = found
        if fragment and not fragment.startswith("/"):
            _, anchors = self._index
            return anchors.get((resource, fragment))
        pointer = resource + fragment
        return None if resolve(self._root, pointer) is None else pointer

    def _resource_around(self, pointer: str) -> str:
        """The nearest schema with an `$id`, which is where its `#` references start."""
        while pointer != "#":
            around = resolve(self._root, pointer)
            if isinstance(around, dict) and isinstance(around.get("$id"), str):
                break
            pointer = pointer.rpartition("/")[0]
        return pointer

    @cached_property
    def _index(self) -> tuple[dict[str, str], dict[tuple[str, str], str]]:
        """Each resource's address by its pointer, and each anchor's pointer by its resource."""
        addresses: dict[str, str] = {}
        anchors: dict[tuple[str, str], str] = {}
        for path, schema in descendants(self._root):
            if isinstance(schema.get("$id"), str):
                outer = self._resource_around(pointer_to(path[:-1]))
                address = urljoin(addresses.get(outer, ""), schema["$id"])
                addresses[pointer_to(path)] = address.removesuffix("#")
            for keyword in ("$anchor", "$dynamicAnchor"):
                if keyword in schema:
                    pointer = pointer_to(path)
                    anchors[self._resource_around(pointer), schema[keyword]] = pointer
        return addresses, anchors

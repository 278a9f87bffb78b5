"""Where a published schema holds values that are declared `secret: true`."""

from actionspec.schema.walk import SECRET, Schema, Subschema, descendants, resolve


def holds_secret(schema: Subschema, root: Schema) -> bool:
    """Whether a value at this place in `root` is secret, or may have a secret inside it."""
    if root.get(SECRET):
        return True
    waiting, followed = [schema], set()
    for start in waiting:
        for _, inner in descendants(start):
            if inner.get(SECRET):
                return True
            if (reference := inner.get("$ref")) and reference not in followed:
                followed.add(reference)
                waiting.append(resolve(root, reference) or {})
    return False

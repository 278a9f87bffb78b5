"""Whether a published schema holds a value that is declared `secret: true`."""

from actionspec.schema.walk import (
    SECRET,
    Schema,
    Subschema,
    as_object,
    descendants,
    resolve,
    union_members,
)


def holds_secret(schema: Subschema, root: Schema) -> bool:
    """Whether a value at this place in `root` is secret, or may have a secret inside it."""
    waiting, followed = [schema], set()
    for start in waiting:
        for _, inner in descendants(start):
            if inner.get(SECRET):
                return True
            if (reference := inner.get("$ref")) and reference not in followed:
                followed.add(reference)
                waiting.append(resolve(root, reference) or {})
    return False


def is_secret_field(name: str, root: Schema) -> bool:
    """Whether an object's field may hold a secret, in any member if the object is a union."""
    holders = [as_object(each) for each in (root, *(union_members(root) or ()))]
    return any(
        holder.get(SECRET) or holds_secret(holder["properties"][name], root)
        for holder in holders
        if name in holder.get("properties", ())
    )

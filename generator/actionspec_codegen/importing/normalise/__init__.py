"""An upgraded schema, rewritten in the forms that a spec can express.

The steps run in this order: `simplify`, `close`, `unions`, `examples`.
"""

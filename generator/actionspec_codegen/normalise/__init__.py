"""Other people's schemas, of any draft, rewritten in the dialect that specs use.

The steps run in this order: `upgrade`, `simplify`, `close`, `unions`, `examples`.
"""

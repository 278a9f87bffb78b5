"""Other people's schemas, of any draft, rewritten in the dialect that specs use."""

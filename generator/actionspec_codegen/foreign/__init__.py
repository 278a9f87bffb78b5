"""Other people's schemas, of any draft, read as JSON Schema 2020-12.

`walker` is the one walk through such a schema, and `files` the one loader of what a `$ref` names.
A dialect of the walker says what to do with each keyword and each flaw: `bundle` refuses a flawed
schema file, `upgrade` repairs a tool's schema, and the OpenAPI importer has one for descriptions.
"""

"""A Swagger or OpenAPI document as a spec whose actions call that API.

`operations` lists what the document offers, in one form for all its versions, and `dialect` turns
its schemas into JSON Schema. `inputs` and `responses` make types of them, `request` writes each
action's `http`, `upstreams` the settings and upstreams, and `convert` puts the spec together.
"""

"""A Swagger or OpenAPI document as a spec whose actions call that API.

`operations` lists what the document offers, in one form for all its versions, and `dialect` turns
its schemas into JSON Schema, of which `inputs` and `responses` make types. `request` and `bodies`
write each action's input and `http`, `successes` its success, and `upstreams` the settings and
upstreams. `convert` puts the spec together.
"""

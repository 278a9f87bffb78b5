server:
  version: 1.0.0
  listTools: permitted
  repairArguments: true
  maxResultBytes: 10000
  search: true
settings:
  base_url: {type: uri, default: "http://127.0.0.1:9"}
  token: {type: string, secret: true}
  site: {type: string, default: north}
upstreams:
  carrier:
    url: "{settings.base_url}"
    headers: {Authorization: "Bearer {settings.token}"}
types:
  Parcel: {schema: {$ref: ./parcel.schema.json}}
errors:
  Lost: {message: "{id} is not at {settings.site}.", status: 404, fields: {id: integer}}
actions:
  send:
    description: Send a parcel.
    caller: {scopes: [send]}
    readOnly: false
    approval: always
    question: {from: handler}
    idempotencyKey: key
    deprecated: Use the counter.
    input:
      parcel: Parcel
      pin: {type: string, secret: true}
      count: {type: integer, maximum: 9, default: 1}
      key?: string
    success: text
  track:
    description: Ask the carrier where a parcel is.
    caller: authenticated
    readOnly: true
    task: true
    input: {id: integer}
    success: {place: string}
    errors: [Lost]
    http:
      request: GET /parcels/{id}
      errors: {404: Lost}
  rules:
    description: Read the rules.
    caller: anyone
    readOnly: true
    resource: depot://rules
    prompt: true
    tool: false
    success: text

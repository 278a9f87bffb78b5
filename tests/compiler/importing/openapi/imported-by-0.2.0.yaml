# yaml-language-server: $schema=spec.schema.json
# Imported from an API description. Review every `caller`, `readOnly` and `approval`.

server:
  name: demo
  maxResultBytes: 100000

settings:
  base_url: {type: uri, description: Where the API is.}

upstreams:
  demo:
    url: "{settings.base_url}"

x-write: &write
  caller: authenticated
  readOnly: false
  approval: always

actions:
  drop:
    <<: *write
    description: DELETE /things/{id}
    input:
      id: string
      dryRun?: string
      seconds?: integer
    success: {}
    http:
      request: DELETE /things/{id}
      query: [dryRun]
      body: [seconds]

  edit:
    <<: *write
    description: PATCH /things/{id}
    input:
      id: string
      name?: string
    success:
      id?: integer
    http:
      request: PATCH /things/{id}
      body: [name]

  upload:
    <<: *write
    description: POST /things/{id}
    input:
      id: string
      rows?: list<object>
    success: {}
    http:
      request: POST /things/{id}
      encoding: multipart
      body: [rows]

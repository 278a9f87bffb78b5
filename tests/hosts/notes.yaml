server:
  name: Acme Notes
  version: 1.0.0

settings:
  api_key: {type: string, secret: true}
  journal: string

types:
  Payment:
    by: method
    union:
      - fields: {method: {enum: [card]}, last4: string}
      - fields: {method: {enum: [voucher]}, recipient: email}

errors:
  NoSuchNote:
    message: There is no note {id}.
    fields: {id: integer}

x-public: &public {caller: anyone, readOnly: true}

actions:
  get_note:
    <<: *public
    description: Get a note.
    input:
      id: {type: integer, minimum: 1, maximum: 9999}
      language: {type: string, pattern: "^[a-z]{2}$", default: en}
    success: {title: string}
    errors: [NoSuchNote]
  list_tags: {<<: *public, description: List the tags., success: list<string>}
  get_chart: {<<: *public, description: Draw a chart., success: {caption: string, picture: image}}
  quote_payment: {<<: *public, description: Price a payment., input: Payment, success: {fee: string}}
  check_key: {<<: *public, description: Measure the API key., success: {report: string}}
  add_note:
    description: Add a note.
    caller: {scopes: ["notes:write"]}
    readOnly: false
    destructive: false
    input: {title: string}
  delete_note:
    description: Delete a note for good.
    caller: {scopes: ["notes:delete"]}
    readOnly: false
    approval: always
    input: {title: string}
    success: {report: string}

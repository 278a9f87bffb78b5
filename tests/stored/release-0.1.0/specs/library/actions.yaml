actions:
  changeBook:
    description: Rename or lend a book.
    caller: {scopes: [staff]}
    readOnly: false
    approval: conditional
    input: Change
    success: Book
    errors: [NoBook]
  measure:
    description: Count the words that a query asks for.
    caller: anyone
    readOnly: true
    deprecated: true
    input:
      limit: {type: integer, maximum: 9, default: 3}
      query:
        schema:
          allOf:
            - {type: object, properties: {words: {type: array, items: {type: string}}}}
            - {required: [words]}
      range?: {schema: {type: array, prefixItems: [{type: integer}, {type: integer}]}}
    success: {size: text, settings: Settings}
    errors: [UpstreamFailed]
  search_actions:
    description: Say what can be done.
    caller: anyone
    readOnly: true
    success: any

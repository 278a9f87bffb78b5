actions:
  book:
    description: Book a visit.
    caller: {scopes: [book]}
    readOnly: false
    approval: conditional
    question: {from: handler}
    idempotencyKey: key
    rateLimit: 100/hour
    input:
      day: date
      people: {type: integer, minimum: 1, maximum: 9, default: 1}
      key?: string
    success: Visit
    errors: [Unavailable]

  change:
    description: Move a visit, or change its note.
    caller: {scopes: [book]}
    readOnly: false
    input: Change
    success: Visit
    errors: [NoVisit]

  report:
    description: Count the visits.
    caller: authenticated
    readOnly: true
    task: true
    input: {title?: string}
    success: text

  holidays:
    description: List the holidays.
    caller: anyone
    readOnly: true
    success: list<date>
    http: {request: GET /holidays}

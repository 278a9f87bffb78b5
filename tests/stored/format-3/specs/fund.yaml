include: [../common/money.yaml]

server:
  tenant: "{caller.claims.org}"

settings:
  db: {type: string, default: fund.sqlite}
  rates_url: {type: string, default: "http://127.0.0.1:9"}
  ca_file?: string

databases:
  books: {engine: sqlite, url: "{settings.db}"}

upstreams:
  rates:
    url: "{settings.rates_url}"
    tls: {ca: "{settings.ca_file}"}
    lenient: true
    selectFields: true
    failWhen: {field: "{body.ok}", is: false, reason: "{body.error}"}
  archive:
    url: "{settings.rates_url}/mcp"

actions:
  grant:
    description: Pay a grant.
    aliases: [pay]
    caller: authenticated
    readOnly: false
    approval:
      unless: {amount: {maximum: 50}}
    idempotencyKey: key
    rateLimit: 2/day
    input:
      amount: Money
      parts: {type: integer, minimum: 1, maximum: 9, default: 1}
      key: string
    success: text

  audit:
    description: Audit the fund.
    caller: authenticated
    readOnly: true
    task: true
    maxResultBytes: 1000
    overflow: tail
    success: text

  close:
    description: Close the fund.
    caller: authenticated
    readOnly: false
    approval:
      by: {scopes: [board]}
    sql: {query: "DELETE FROM grants WHERE org = {caller.tenant}"}

  list_grants:
    description: List the grants.
    caller: authenticated
    readOnly: true
    success: {ids: list<object>, "next?": string}
    sql:
      query: SELECT id FROM grants WHERE org = {caller.tenant}
      page: {by: [id], size: 2}
      result: {ids: "{rows}", next: "{next}"}

  list_rates:
    description: List exchange rates.
    caller: anyone
    readOnly: true
    success: {"rates?": object, "next?": string}
    http:
      upstream: rates
      request: GET /rates
      omit: [rates.history]
      result: {rates: "{body.rates}", next: "{links.next.after}"}

  read_minutes:
    description: Read the minutes of a meeting.
    caller: authenticated
    readOnly: true
    input: {day: date}
    success: text
    mcp: {upstream: archive, tool: read, arguments: {path: "{day}.md"}}

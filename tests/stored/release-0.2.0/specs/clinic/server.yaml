server:
  version: 2.0.0
  description: Book visits.

settings:
  desk: {type: string, default: front}
  calendar_url: {type: string, default: "http://127.0.0.1:9"}

upstreams:
  calendar: {url: "{settings.calendar_url}"}

types:
  Visit:
    fields: {id: integer, day: date, note?: string | null}
  Change:
    by: kind
    union:
      - fields: {kind: {enum: [move]}, id: integer, day: date}
      - fields: {kind: {enum: [annotate]}, id: integer, note?: string | null}

errors:
  NoVisit: {fields: {id: integer}, message: "There is no visit {id}.", status: 404}
  Unavailable: {message: That day is full., status: 409}

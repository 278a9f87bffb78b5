server: {name: library, version: 1.10, ignoreArguments: [hint]}
types:
  Shelf: {enum: [new, old], default: new}
  Book:
    fields:
      id: integer
      title: string
      shelf: Shelf
      due: date | null
  Change:
    by: kind
    union:
      - fields: {kind: {enum: [rename]}, id: integer, title: string}
      - fields: {kind: {enum: [lend]}, id: integer, until: date}
  # Names that later releases also use for something of their own.
  text: {fields: {words: integer}}
  Settings: {fields: {open: boolean}}
errors:
  NoBook: {message: "There is no book {id}.", status: 404, fields: {id: integer}}
  UpstreamFailed: {message: The catalogue is down., status: 503}

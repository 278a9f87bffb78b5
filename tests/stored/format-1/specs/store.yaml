server: {name: store, version: 1.0.0, title: Store, ignoreArguments: [hint]}
types:
  Item:
    fields:
      name: string
      state: {enum: [new, used]}
      parts?: list<Item>
errors:
  SoldOut:
    message: No {name} is left.
    hint: Ask again later.
    suggestedTool: buy
    suggestedArgs: {name: "{name}"}
    status: 409
    fields: {name: string}
actions:
  buy:
    title: Buy
    description: Buy an item.
    caller: {scopes: [buy]}
    readOnly: false
    destructive: false
    approval: conditional
    rateLimit: 5/minute
    timeout: 30
    meta: {owner: sales}
    input:
      name: string
      from?: date
      count: {type: integer, maximum: 9, default: 1}
    success: Item
    errors: [SoldOut]

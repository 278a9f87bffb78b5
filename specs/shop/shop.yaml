# yaml-language-server: $schema=../actionspec.schema.json
# A server on SQLite with no Python. schema.sql makes its database.

server:
  name: shop
  version: 1.0.0
  description: Look up, edit and refund the orders of the caller's organisation.
  tenant: "{caller.claims.org}"

settings:
  db: {type: string, default: shop.sqlite, description: The SQLite file.}

databases:
  shop: {engine: sqlite, url: "{settings.db}"}

types:
  State: {enum: [open, shipped]}
  OrderId: {type: integer, minimum: 1, description: An order's number.}
  Order:
    fields:
      id: OrderId
      customer: string
      state: State
      total_cents: integer
      refunded_cents: integer
      note?: string
      placed: datetime

errors:
  NoSuchOrder:
    fields: {id: OrderId}
    message: There is no order {id}.
    status: 404
    suggestedTool: find_orders
  RefundTooLarge:
    fields: {id: OrderId}
    message: This would refund more than order {id} cost.
    suggestedTool: get_order
    suggestedArgs: {id: "{id}"}

actions:
  find_orders:
    description: Find orders, newest first, a page at a time.
    caller: authenticated
    readOnly: true
    input:
      state?: {type: State, description: Only orders in this state.}
      limit: {type: integer, minimum: 1, maximum: 100, default: 20, description: Orders per page.}
    success: {orders: list<Order>, "next?": string}
    sql:
      query: |
        SELECT id, customer, state, total_cents, refunded_cents, note, placed FROM orders
        WHERE org = {caller.tenant} AND (state = {state} OR {state} IS NULL)
      page: {by: [placed desc, id], size: "{limit}"}
      result: {orders: "{rows}", next: "{next}"}

  get_order:
    description: Get one order.
    caller: authenticated
    readOnly: true
    input: {id: OrderId}
    success: Order
    errors: [NoSuchOrder]
    sql:
      query: |
        SELECT id, customer, state, total_cents, refunded_cents, note, placed FROM orders
        WHERE org = {caller.tenant} AND id = {id}
      errors: {none: NoSuchOrder}

  update_order:
    description: Change an order's state or note. What is left out stays as it is.
    caller: {scopes: ["orders:write"]}
    readOnly: false
    destructive: false
    idempotent: true
    input:
      id: OrderId
      state?: {type: State, description: The new state.}
      note?: {type: string, maxLength: 500, nullable: true, description: Null clears the note.}
    success: Order
    errors: [NoSuchOrder]
    sql:
      query: |
        UPDATE orders
        SET state = coalesce({state}, state), note = CASE WHEN {note?} THEN {note} ELSE note END
        WHERE org = {caller.tenant} AND id = {id}
        RETURNING id, customer, state, total_cents, refunded_cents, note, placed
      errors: {none: NoSuchOrder}

  refund_order:
    description: Refund part or all of an order.
    caller: {scopes: ["orders:write"]}
    readOnly: false
    approval: always
    question: Refund {cents} cents of order {id}?
    idempotencyKey: key
    input:
      id: OrderId
      cents: {type: integer, minimum: 1, maximum: 100000000, description: How much to refund.}
      reason: {type: string, minLength: 1, maxLength: 500, description: Why.}
      key: {type: string, minLength: 1, maxLength: 100, description: The same for each retry.}
    success: {refund_id: integer, cents: integer}
    errors: [NoSuchOrder, RefundTooLarge]
    sql:
      query:
        - |
          UPDATE orders SET refunded_cents = refunded_cents + {cents}
          WHERE org = {caller.tenant} AND id = {id}
        - |
          INSERT INTO refunds (org, order_id, cents, reason, refunded_by)
          VALUES ({caller.tenant}, {id}, {cents}, {reason}, {caller.id})
          RETURNING id AS refund_id, cents
      errors: {none: NoSuchOrder, refunds_within_total: RefundTooLarge}

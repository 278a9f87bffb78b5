# An API with one operation for each kind of request or answer that is easy to get wrong.
openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [{url: "https://shop.example/v1"}]
security: [{bearer: []}]
paths:
  /users/{name}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
    put:
      operationId: rename
      parameters:
        - {name: name, in: query, schema: {type: string}}
        - {name: Authorization, in: header, schema: {type: string}}
        - {name: Cookie, in: header, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {type: object, properties: {name: {type: string}}}
      responses: {"204": {description: Done}}
    get:
      operationId: get_user
      responses:
        "200":
          description: The user
          content:
            application/json:
              schema: {$ref: "#/components/schemas/User"}
    patch:
      operationId: edit_user
      requestBody:
        content:
          application/merge-patch+json:
            schema:
              allOf:
                - $ref: "#/components/schemas/User"
                - properties:
                    note: {type: string, nullable: true}
                    active: {type: boolean, default: true}
      responses: {"204": {description: Done}}
  /users:
    post:
      operationId: add_users
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: array, items: {$ref: "#/components/schemas/User"}}
      responses:
        "200":
          description: The users
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/User"}}
        "204": {description: None were new}
    get:
      operationId: find_users
      parameters:
        - name: filter
          in: query
          style: deepObject
          schema: {type: object, properties: {state: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: "tags[]", in: query, schema: {type: array, items: {type: string}}}
        - {name: $top, in: query, schema: {type: integer, default: 10}}
        - name: where
          in: query
          content: {application/json: {schema: {type: object}}}
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: session, in: cookie, schema: {type: string}}
      responses:
        "200":
          description: Anything
          content: {application/json: {}}
  /trees#plant:
    post:
      operationId: plant
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Tree"}
      responses:
        "201":
          description: The tree
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Tree"}
  /sessions:
    post:
      operationId: sign_in
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              properties:
                user: {type: string}
                password: {type: string}
                device: {type: object, properties: {name: {type: string}}}
            encoding: {device: {style: deepObject}}
      responses:
        "200":
          description: A greeting
          content: {text/plain: {schema: {type: string}}}
  /pictures/{id}.{kind}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer}}
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                caption: {type: string}
                picture: {type: string, format: binary}
      responses: {"204": {description: Done}}
    put:
      operationId: replace
      requestBody:
        content: {image/png: {schema: {type: string, format: binary}}}
      responses:
        "200":
          description: The old picture
          content: {image/png: {}}
  /accounts/{account}/payments:
    post:
      operationId: pay_into
      parameters:
        - {name: account, in: path, required: true, schema: {type: integer}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Payment"}
  /archive:
    get:
      operationId: download
      responses: {"302": {description: Where it is}}
  /payments:
    post:
      operationId: pay
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Payment"}
      responses:
        "200":
          description: The payment
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Payment"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  schemas:
    User:
      type: object
      required: [id, email]
      properties:
        id: {type: integer, readOnly: true, minimum: 1}
        email: {type: string, format: email}
        role: {type: string, enum: [admin, member]}
        password: {type: string, writeOnly: true}
    Tree:
      type: object
      properties:
        name: {type: string}
        branches: {type: array, items: {$ref: "#/components/schemas/Tree"}}
    Payment:
      oneOf:
        - $ref: "#/components/schemas/Card"
        - $ref: "#/components/schemas/Cash"
      discriminator:
        propertyName: kind
        mapping: {card: "#/components/schemas/Card", cash: "#/components/schemas/Cash"}
    Card:
      type: object
      properties: {kind: {type: string}, number: {type: string}}
    Cash:
      type: object
      properties: {kind: {type: string}, till: {type: integer}}

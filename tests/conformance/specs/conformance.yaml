server:
  name: conformance
  version: 1.0.0

types:
  Contact:
    schema:
      $schema: https://json-schema.org/draft/2020-12/schema
      type: object
      $defs:
        address:
          $anchor: addressDef
          type: object
          properties: {street: {type: string}, city: {type: string}}
      properties:
        name: {type: string}
        address: {$ref: "#/$defs/address"}
        contactMethod: {type: string, enum: [phone, email]}
        phone: {type: string}
        email: {type: string}
      allOf:
        - anyOf: [{required: [phone]}, {required: [email]}]
      if: {properties: {contactMethod: {const: phone}}, required: [contactMethod]}
      then: {required: [phone]}
      else: {required: [email]}
      additionalProperties: false

errors:
  AlwaysFails:
    message: This tool intentionally returns an error for testing

actions:
  test_simple_text:
    description: Return a sentence.
    caller: anyone
    readOnly: true
    success: text

  test_image_content:
    description: Return one red pixel.
    caller: anyone
    readOnly: true
    success: image

  test_audio_content:
    description: Return a moment of silence.
    caller: anyone
    readOnly: true
    success: audio

  test_embedded_resource:
    description: Embed a resource.
    caller: anyone
    readOnly: true
    success: file

  test_multiple_content_types:
    description: Return text, an image and a resource.
    caller: anyone
    readOnly: true
    success: any

  test_error_handling:
    description: Fail with a declared error.
    caller: anyone
    readOnly: true
    errors: [AlwaysFails]

  test_tool_with_progress:
    description: Report progress three times.
    caller: anyone
    readOnly: true
    success: string

  echo_region:
    description: Return an argument that is mirrored in a header.
    caller: anyone
    readOnly: true
    input:
      region:
        schema: {type: string, x-mcp-header: Region}
    success: string

  json_schema_2020_12_tool:
    description: Tool with JSON Schema 2020-12 features
    caller: anyone
    readOnly: true
    input: Contact

  static_text:
    description: A sentence.
    caller: anyone
    readOnly: true
    tool: false
    resource: test://static-text
    success: text

  static_binary:
    description: A pixel.
    caller: anyone
    readOnly: true
    tool: false
    resource: test://static-binary
    success: image

  data_for_id:
    description: Data for an id.
    caller: anyone
    readOnly: true
    tool: false
    resource: test://template/{id}/data
    input: {id: string}
    success: {id: string, templateTest: boolean, data: string}

  test_simple_prompt:
    description: One sentence.
    caller: anyone
    readOnly: true
    tool: false
    prompt: true
    success: text

  test_prompt_with_arguments:
    description: A sentence that quotes its arguments.
    caller: anyone
    readOnly: true
    tool: false
    prompt: true
    input:
      arg1: {type: string, description: The first.}
      arg2: {type: string, description: The second.}
    success: text

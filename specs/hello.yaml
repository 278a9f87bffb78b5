server:
  name: hello
  version: 1.0.0

actions:
  greet:
    description: Greet someone by name.
    caller: anyone
    readOnly: true
    input:
      name: {type: string, minLength: 1}
    success:
      greeting: string

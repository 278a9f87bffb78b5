# They always run: pre-commit hands a hook no deleted file, and deleting a spec removes a server.
- id: actionspec-diff
  name: codegen diff
  description: Refuse a commit that breaks callers or weakens security, unless it is accepted.
  entry: codegen diff --against HEAD
  args: [specs]
  language: python
  pass_filenames: false
  always_run: true

- id: actionspec-lint
  name: codegen lint
  description: Refuse a commit that adds a tool that hosts reject, or something to question.
  entry: codegen lint --against HEAD
  args: [specs]
  language: python
  pass_filenames: false
  always_run: true

- id: actionspec-check
  name: codegen build --check
  description: Refuse a commit whose generated files are not what its specs build.
  entry: codegen build --check
  args: [specs]
  language: python
  pass_filenames: false
  always_run: true

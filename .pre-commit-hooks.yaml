# Both always run: pre-commit hands a hook no deleted file, and deleting a spec removes a server.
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
  description: Refuse a commit with a tool that hosts reject, or that a reviewer should question.
  entry: codegen lint
  args: [specs]
  language: python
  pass_filenames: false
  always_run: true

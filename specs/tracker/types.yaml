types:
  Priority:
    enum: [low, normal, high]
  Title: {type: string, minLength: 1, maxLength: 200}
  Login: {type: string, minLength: 1, maxLength: 100}
  IssueId: {type: integer, minimum: 1, maximum: 1000000000}
  Labels:
    type: list
    items: {type: string, minLength: 1, maxLength: 50}
    maxItems: 20
    uniqueItems: true

  Issue:
    description: One tracked problem.
    fields:
      id: IssueId
      title: Title
      priority: Priority
      state:
        enum: [open, closed]
      resolution: {type: string | null, description: Why it was closed.}
      assignee: string | null
      labels: Labels
      created: datetime

  Comment:
    fields:
      author: string
      text: string
      created: datetime

  Closing:
    description: Why an issue is being closed.
    by: reason
    union: [Fixed, Duplicate]
  Fixed:
    fields:
      reason: {enum: [fixed]}
      id: IssueId
      version: {type: string, minLength: 1, maxLength: 100, description: The release that has the fix.}
  Duplicate:
    fields:
      reason: {enum: [duplicate]}
      id: IssueId
      of: {type: IssueId, description: The issue that stays open.}

errors:
  IssueNotFound:
    message: There is no issue {id}.
    hint: Search for it first.
    suggestedTool: search_issues
    status: 404
    fields:
      id: integer
  AlreadyClosed:
    message: Issue {id} is already closed.
    suggestedTool: get_issue
    suggestedArgs: {id: "{id}"}
    status: 409
    fields:
      id: integer

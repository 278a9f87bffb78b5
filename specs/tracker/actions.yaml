actions:
  search_issues:
    description: Find issues whose title contains the text, newest first.
    caller: anyone
    readOnly: true
    input:
      text: string
      limit: {type: integer, minimum: 1, maximum: 100, default: 20}
    success:
      issues: list<Issue>

  get_issue:
    description: Read one issue and its comments.
    caller: anyone
    readOnly: true
    resource: "tracker://issues/{id}"
    input:
      id: IssueId
    success:
      issue: Issue
      comments: list<Comment>
    errors: [IssueNotFound]

  create_issue:
    description: File a new issue.
    caller: {scopes: ["issues:write"]}
    readOnly: false
    destructive: false
    idempotencyKey: request_id
    input:
      title: Title
      priority: {type: Priority, default: normal}
      labels: {type: Labels, default: []}
      request_id?:
        type: string
        maxLength: 100
        description: Any unique text. Send the same again to retry without filing twice.
    success: Issue

  update_issue:
    description: Change an issue. A null assignee unassigns it.
    caller: {scopes: ["issues:write"]}
    readOnly: false
    destructive: false
    idempotent: true
    input:
      id: IssueId
      title?: Title
      priority?: Priority
      assignee?: Login | null
      labels?: Labels
    success: Issue
    errors: [IssueNotFound]

  add_comment:
    description: Comment on an issue, in the caller's name.
    caller: authenticated
    readOnly: false
    destructive: false
    rateLimit: 30/minute
    input:
      id: IssueId
      text: {type: string, minLength: 1, maxLength: 10000}
    success: Comment
    errors: [IssueNotFound]

  close_issue:
    description: Close an issue. Closing one of high priority needs approval.
    caller: {scopes: ["issues:write"]}
    readOnly: false
    destructive: false
    approval: conditional
    input: Closing
    success: Issue
    errors: [IssueNotFound, AlreadyClosed]

  count_labels:
    description: Count the open issues that carry each label.
    caller: anyone
    readOnly: true
    timeout: 5
    success: map<integer>

  delete_issue:
    description: Delete an issue and its comments for good.
    caller: {scopes: ["issues:admin"]}
    readOnly: false
    approval: always
    question: {from: handler}
    input:
      id: IssueId
    errors: [IssueNotFound]

  export_issues:
    description: Write out every issue as a line of JSON. A large tracker takes a while.
    caller: authenticated
    readOnly: true
    task: true
    success: text

  triage:
    description: Go through the open issues of one priority that nobody has taken.
    caller: anyone
    readOnly: true
    prompt: true
    tool: false
    input:
      priority: {type: Priority, default: high}
    success: text

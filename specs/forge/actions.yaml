# The organisation in each path comes from the caller's token, so no argument can reach another's.

x-read: &read
  caller: {scopes: ["issues:read"]}
  readOnly: true
x-write: &write
  caller: {scopes: ["issues:write"]}
  readOnly: false
  destructive: false

actions:
  list_repos:
    <<: *read
    description: List your organisation's repositories.
    input:
      page: Page
    success:
      repos: list<Repo>
      total: integer
    http:
      request: GET /orgs/{caller.claims.org}/repos
      query: {page: "{page}", limit: 30}
      result: {repos: "{body}", total: "{headers.X-Total-Count}"}

  list_issues:
    <<: *read
    description: List a repository's issues, newest first.
    input:
      repo: RepoName
      state: {enum: [open, closed, all], default: open}
      page: Page
    success:
      issues: list<IssueSummary>
      total: integer
    errors: [NoSuchRepo]
    http:
      request: GET /repos/{caller.claims.org}/{repo}/issues
      query: {state: "{state}", type: issues, page: "{page}", limit: 30}
      result: {issues: "{body}", total: "{headers.X-Total-Count}"}
      errors: {404: NoSuchRepo}

  get_issue:
    <<: *read
    description: Read one issue.
    input:
      repo: RepoName
      number: IssueNumber
    success: Issue
    errors: [NoSuchIssue]
    http:
      request: GET /repos/{caller.claims.org}/{repo}/issues/{number}
      errors: {404: NoSuchIssue}

  read_file:
    <<: *read
    description: Read a text file from a repository.
    caller: {scopes: ["code:read"]}
    input:
      repo: RepoName
      path: {type: string, description: Such as docs/index.md.}
      ref?: {type: string, description: "A branch, tag or commit. By default, the main branch."}
    success: text
    http:
      request: GET /repos/{caller.claims.org}/{repo}/raw/{+path}
      query: [ref]

  create_issue:
    <<: *write
    description: File an issue.
    idempotencyKey: request_id
    input:
      repo: RepoName
      title: Title
      body?: Markdown
      request_id?: {type: string, description: "Any unique text. Send the same again to retry without filing twice."}
    success: Issue
    errors: [NoSuchRepo]
    http:
      request: POST /repos/{caller.claims.org}/{repo}/issues
      body: [title, body]
      errors: {404: NoSuchRepo}

  edit_issue:
    <<: *write
    description: Change, close or reopen an issue. What is left out stays as it is.
    destructive: true
    idempotent: true
    lint: {ignore: [destructive-without-approval]}   # Gitea keeps an issue's edit history.
    input:
      repo: RepoName
      number: IssueNumber
      title?: Title
      body?: Markdown
      state?: State
    success: Issue
    errors: [NoSuchIssue]
    http:
      request: PATCH /repos/{caller.claims.org}/{repo}/issues/{number}
      body: [title, body, state]
      errors: {404: NoSuchIssue}

  add_comment:
    <<: *write
    description: Comment on an issue.
    rateLimit: 30/minute
    input:
      repo: RepoName
      number: IssueNumber
      text: {type: Markdown, minLength: 1}
    success: Comment
    errors: [NoSuchIssue]
    http:
      request: POST /repos/{caller.claims.org}/{repo}/issues/{number}/comments
      body: {body: "{text}"}
      errors: {404: NoSuchIssue}

  set_visibility:
    description: Make a repository private or public. Making it public needs approval.
    caller: {scopes: ["repos:admin"]}
    readOnly: false
    idempotent: true
    approval: {unless: {private: true}}
    question: Let anyone read {caller.claims.org}/{repo}?
    input:
      repo: RepoName
      private: {type: boolean, description: Whether only the organisation can see it.}
    success: Repo
    errors: [NoSuchRepo]
    http:
      request: PATCH /repos/{caller.claims.org}/{repo}
      body: [private]
      errors: {404: NoSuchRepo}

  delete_issue:
    description: Delete an issue and its comments for good.
    caller: {scopes: ["issues:admin"]}
    readOnly: false
    approval: always
    question: Delete issue {number} of {caller.claims.org}/{repo} for good?
    input:
      repo: RepoName
      number: IssueNumber
    errors: [NoSuchIssue]
    http:
      request: DELETE /repos/{caller.claims.org}/{repo}/issues/{number}
      errors: {404: NoSuchIssue}

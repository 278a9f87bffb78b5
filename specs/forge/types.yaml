types:
  RepoName: {type: string, minLength: 1, maxLength: 100, description: "A repository's name, without its owner."}
  IssueNumber: {type: integer, minimum: 1, description: The issue's number within its repository.}
  Title: {type: string, minLength: 1, maxLength: 255}
  Markdown: {type: string, maxLength: 65535}
  Page: {type: integer, minimum: 1, default: 1, description: A page has 30 entries.}
  State:
    enum: [open, closed]

  # Gitea sends many more fields than these. An answer is trimmed to what its type declares.
  Repo:
    fields:
      name: string
      description: string
      private: boolean
      open_issues_count: integer
  User:
    fields:
      login: string
  Label:
    fields:
      name: string
  IssueSummary:
    fields:
      number: integer
      title: string
      state: State
      labels: list<Label>
      comments: {type: integer, description: How many comments it has.}
  Issue:
    fields:
      number: integer
      title: string
      body: string
      state: State
      user: {type: User, description: Who filed it.}
      assignees?: list<User>
      labels: list<Label>
      html_url: string
      created_at: datetime
  Comment:
    fields:
      id: integer
      user: User
      body: string
      created_at: datetime

errors:
  NoSuchRepo:
    message: Your organisation has no repository named {repo}.
    suggestedTool: list_repos
    status: 404
    fields:
      repo: string
  NoSuchIssue:
    message: There is no issue {number} in {repo}.
    suggestedTool: list_issues
    suggestedArgs: {repo: "{repo}"}
    status: 404
    fields:
      repo: string
      number: integer

server:
  name: tracker
  version: 1.0.0
  title: Issue tracker
  instructions: Search before you file an issue.

settings:
  db: {type: string, default: tracker.db, description: The SQLite file that holds the issues.}

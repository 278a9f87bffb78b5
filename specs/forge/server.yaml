server:
  name: forge
  version: 1.0.0
  title: Gitea issues
  instructions: Each caller sees the repositories of its own organisation. List them first.
  maxResultBytes: 100000

settings:
  base_url: {type: uri, description: "Where Gitea's API is, such as https://git.example.com/api/v1."}
  token: {type: string, secret: true, description: An access token that may write repositories and issues.}

upstreams:
  gitea:
    url: "{settings.base_url}"
    headers: {Authorization: "token {settings.token}"}

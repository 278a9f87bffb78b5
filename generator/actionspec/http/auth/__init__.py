"""Who is calling over HTTP: verifying bearer tokens, and challenging those who may not go on."""

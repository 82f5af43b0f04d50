"""Where requirements come from: files, Confluence, Jira and GitHub."""

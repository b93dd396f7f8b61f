"""supervisor.toml and the folders of a workspace."""

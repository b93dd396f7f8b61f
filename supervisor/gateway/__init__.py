"""The only way from a sandbox to a model. It holds the key, pins the settings and counts."""

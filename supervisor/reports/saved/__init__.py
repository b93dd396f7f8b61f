"""Saved records: a workspace's record in a git ref or an archive, and back."""

"""Evolution agents. Each sees a worktree, an evidence folder and perhaps a model; no more."""

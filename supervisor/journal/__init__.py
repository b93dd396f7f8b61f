"""The append-only record, and the state that follows from it."""

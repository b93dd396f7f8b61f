"""Tasks: reading, splitting and grading them."""

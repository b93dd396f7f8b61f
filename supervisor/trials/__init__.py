"""Running strategies on tasks."""

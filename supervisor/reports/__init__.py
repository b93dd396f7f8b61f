"""What people read, derived from the record."""

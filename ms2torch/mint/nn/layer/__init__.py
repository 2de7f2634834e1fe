"""mint's layers."""

"""`compare`: two ways of making one call, whether they agree, and where they first part."""

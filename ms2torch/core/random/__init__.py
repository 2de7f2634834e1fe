"""Seeds, generators and initializers."""

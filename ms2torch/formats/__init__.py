"""File formats: bytes to arrays and back. Nothing here knows of Tensors or Cells."""

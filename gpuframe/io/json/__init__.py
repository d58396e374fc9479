"""JSON and JSON lines, decoded and encoded on the host."""

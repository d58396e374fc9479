"""The readers, writers and sinks."""

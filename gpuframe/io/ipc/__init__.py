"""Reading and writing Arrow IPC."""

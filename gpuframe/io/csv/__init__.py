"""CSV as people save it: what a file does not say about itself is worked out, or asked for."""

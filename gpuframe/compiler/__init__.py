"""What both targets compile kernels with. Machine code depends on every module here."""

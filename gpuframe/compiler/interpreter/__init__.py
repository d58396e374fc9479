"""The interpreter: one kernel, built ahead, that runs any pipeline of built-in functions."""

"""Running each kind of stage of a program."""

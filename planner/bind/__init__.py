"""The binder for the dataframe API: constructors that validate arguments and build the IR."""

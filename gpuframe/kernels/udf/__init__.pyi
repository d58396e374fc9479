from . import calls, checks, library

from . import building, cases, characters, columns, copies, matching, numerals, substrings, text

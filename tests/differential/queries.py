"""What the queries of both front ends share: a table's columns as it goes through random steps."""

import itertools
from dataclasses import replace

import pyarrow as pa

from tests.differential import tables
from tests.differential.terms import Grammar

_INERT = ("rough", "host_column")


class Query:
    """A random query on the tables `t` and `u`. A subclass has the steps, and writes the text."""

    either: str
    """How the front end writes a logical or."""

    def __init__(self, random, scalars, literals, kinds, time_type):
        self.random, self.time_type = random, time_type
        self.grammar = Grammar(random, scalars, literals)
        self.pick = self.grammar.choose
        shared = random.sample(kinds, 3)
        own = random.sample(kinds, 4)
        self.tables = {
            "t": tables.columns(random, "", [*shared, "int", *own], time_type),
            "u": tables.columns(random, "u_", shared, time_type),
        }
        for name, column in self.tables["t"].items():
            if f"u_{name}" in self.tables["u"] and random.random() < 0.7:  # So that joins match.
                self.tables["u"][f"u_{name}"] = replace(column, has_nulls=random.random() < 0.5)
        self.columns = self.columns_of("t")
        self.is_ordered = False
        self.multiplies_rows = False
        """Whether a join can give every pair of rows."""
        self.pairs_u_with_itself = self._keeps_all_of_u = False
        self.has_keys = False
        self._serials = itertools.count()

    def reference(self, name):
        raise NotImplementedError

    def note_join(self, how, may_multiply):
        self.multiplies_rows |= may_multiply
        self.pairs_u_with_itself |= may_multiply and self._keeps_all_of_u
        self._keeps_all_of_u |= how.lower() in ("right", "full")

    def columns_of(self, table):
        return self.named({name: column.term for name, column in self.tables[table].items()})

    def named(self, terms):
        return {name: replace(term, text=self.reference(name)) for name, term in terms.items()}

    def fresh(self, terms):
        return {f"c{next(self._serials)}": term for term in terms if term}

    def some(self, make, low, high):
        return [term for _ in range(self.random.randint(low, high)) if (term := make())]

    def term(self, kind=None, depth=2, columns=None):
        return self.grammar.term(list((columns or self.columns).values()), kind, depth)

    def apply(self, rules, kind=None, columns=None):
        return self.grammar.apply(rules, list((columns or self.columns).values()), kind)

    def condition(self, columns=None):
        """Most comparisons with a literal are seldom true, so several are often alternatives."""
        tests = self.some(lambda: self.term("bool", self.random.randint(1, 2), columns), 1, 3)
        return f"({self.either.join(test.text for test in tests)})"

    def keys(self, low=1, high=3, columns=None):
        """The names of some columns that can be compared."""
        names = [name for name, x in (columns or self.columns).items() if x.kind not in _INERT]
        return self.random.sample(names, min(self.random.randint(low, high), len(names)))

    def key_pairs(self, right):
        """One or two pairs of a column and one of `right`, of one kind."""
        pairs = [
            (name, other)
            for name, term in self.columns.items()
            for other, match in right.items()
            if term.kind == match.kind and term.kind not in _INERT
        ]
        self.random.shuffle(pairs)
        first, second = [*pairs, None, None][:2]
        if second and self.random.random() < 0.3 and not set(first) & set(second):
            return [first, second]
        return pairs[:1]


def time_type(random):
    return pa.timestamp(random.choice(["ms", "us", "ns"]), random.choice([None, None, "UTC"]))

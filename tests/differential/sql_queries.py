"""Random SQL, as a chain of common table expressions, with DuckDB as the oracle."""

from dataclasses import replace

import pyarrow as pa

import gpuframe as gf
from tests.differential import sql_rules as rules
from tests.differential.queries import Query
from tests.differential.terms import Term
from tests.support import duckdb_result

_DIRECTION = "[[; DESC]][[;; NULLS FIRST; NULLS LAST]]"
_STARTS = "[[UNBOUNDED PRECEDING;40 PRECEDING;2 PRECEDING;CURRENT ROW]]"
_ENDS = "[[CURRENT ROW;1 FOLLOWING;300 FOLLOWING;UNBOUNDED FOLLOWING]]"
_FRAME = f"BETWEEN [[{_STARTS} AND {_ENDS};{_STARTS} AND {_ENDS};5 PRECEDING AND 2 PRECEDING]]"


class SqlQuery(Query):
    either = " OR "

    def __init__(self, random, steps):
        kinds = [*rules.VALUES.split(), "text", "float"]
        super().__init__(random, rules.SCALARS, rules.LITERALS, kinds, pa.timestamp("us"))
        self._selects, self._last = [], "t"
        self._identity = ["id"]
        """Columns that tell all rows apart. SQL leaves the order of ties open, so they end one."""
        for step in steps:
            getattr(self, f"_{step}")()
        *earlier, last = self._selects or ["SELECT * FROM t"]
        named = ",\n".join(f"s{number} AS ({text})" for number, text in enumerate(earlier))
        self.text = f"WITH {named}\n{last}" if earlier else last

    def reference(self, name):
        return name

    def ours(self, frames):
        return gf.sql(self.text, **frames)

    def expected(self, tables):
        # DuckDB would push filters into a scan of Arrow, where NaN compares by other rules.
        copies = "".join(f"CREATE TABLE {name} AS FROM arrow_{name}; " for name in tables)
        arrow = {f"arrow_{name}": table for name, table in tables.items()}
        return duckdb_result(f"SET threads = 1; {copies}{self.text}", **arrow)

    def _add(self, select):
        self._last, self.is_ordered = f"s{len(self._selects)}", False
        self._selects.append(self.pick(select))

    def _with_columns(self, terms, rest=""):
        terms = self.fresh(terms)
        self._add(f"SELECT {_items({'*': None} | terms)} FROM {self._last}{rest}")
        self.columns |= self.named(terms)

    def _calls(self, choices, low, high, over="", columns=None):
        terms = self.some(lambda: self.apply(choices, columns=columns), low, high)
        return [replace(term, text=term.text.replace("$over", over)) for term in terms]

    def _order(self, keys):
        return self.pick(", ".join(key + _DIRECTION for key in dict.fromkeys(keys)))

    def _other(self):
        """The table `u` with new names, as text and as columns."""
        columns = self.fresh(self.columns_of("u").values())
        where = f" WHERE {self.condition(self.columns_of('u'))}" * (self.random.random() < 0.3)
        return f"(SELECT {_items(columns)} FROM u{where}) AS other", self.named(columns)

    def _compute(self):
        self._with_columns(self.some(lambda: self.term(depth=3), 5, 9))

    def _filter(self):
        self._add(f"SELECT * FROM {self._last} WHERE {self.condition()}")

    def _group(self):
        self.has_keys = True
        keys = {name: self.columns[name] for name in self.keys(0)}
        aggregates = self._calls(rules.AGGREGATES + rules.OF_GROUPS, 4, 7)
        results = self.fresh([*aggregates, self.grammar.term(aggregates, depth=1)])
        rest = f" GROUP BY {', '.join(keys)}" if keys else ""
        if self.random.random() < 0.2 and (having := self.grammar.term(aggregates, "bool", 1)):
            rest += f" HAVING {having.text}"
        self._add(f"SELECT {_items(keys | results)} FROM {self._last}{rest}")
        self.columns, self._identity = self.named(keys | results), list(keys)

    def _window(self):
        self.has_keys = True
        if not (order := self.keys(1, 2)):
            return
        groups = self.keys(0, 2)
        partition = f"PARTITION BY {', '.join(groups)} " if groups else ""
        if self.random.random() < 0.6:
            window = f"{partition}ORDER BY {self._order(order + self._identity)}"
            terms = self._calls(rules.OF_PLACES, 1, 2, f" OVER ({window})")
            framed = rules.AGGREGATES + rules.OF_FRAMES
            terms += self._calls(framed, 2, 3, f" OVER ({window} ROWS {_FRAME})")
        else:
            first = self.columns[order[0]]
            is_measured = len(order) == 1 and first.kind == "int" and first.size + 300 < first.room
            frame = f"[[;{'RANGE' if is_measured else 'GROUPS'} {_FRAME}]]"
            window = f"{partition}ORDER BY {self._order(order)}"
            terms = self._calls(rules.OF_TIES, 1, 2, f" OVER ({window})")
            terms += self._calls(rules.AGGREGATES, 1, 2, f" OVER ({window} {frame})")
            terms += self._calls(rules.AGGREGATES, 0, 1, f" OVER ({partition})")
        self._with_columns(terms)

    def _join(self):
        self.has_keys = True
        other, right = self._other()
        if not (pairs := self.key_pairs(right)):
            return
        terms = [f"{left} [[=;=;=;IS NOT DISTINCT FROM]] {key}" for left, key in pairs]
        identity = next(iter(right))
        may_multiply = identity not in dict(pairs).values()
        if may_multiply and self.multiplies_rows:
            return
        if self.random.random() < 0.4:
            terms.append(self.condition(self.columns | right))
        if self.random.random() < 0.35:
            self._subquery(other, right, " AND ".join(terms))
            return
        how = self.pick("[[INNER;INNER;LEFT;LEFT;RIGHT;FULL;SEMI;ANTI]]")
        self._add(f"SELECT * FROM {self._last} {how} JOIN {other} ON {' AND '.join(terms)}")
        if how not in ("SEMI", "ANTI"):
            self.columns |= right
            self._identity = [*self._identity, identity]
        self.note_join(how, may_multiply)

    def _subquery(self, other, right, correlation):
        rows = f"FROM {other} WHERE {correlation}"
        left, key = self.key_pairs(right)[0]
        test = self.pick(
            f"[[[[;NOT ]]EXISTS (SELECT 1 {rows});"
            f"{left} [[;NOT ]]IN (SELECT {key} [[{rows};FROM {other}]]);"
            f"{left} {rules.COMPARE} [[ANY;ALL]] (SELECT {key} {rows})]]"
        )
        self.multiplies_rows = True
        scalars = self._calls(rules.AGGREGATES, 0, 1, columns=right)
        terms = [replace(term, text=f"(SELECT {term.text} {rows})") for term in scalars]
        if self.random.random() < 0.5:
            self._with_columns(terms, f" WHERE {test}")
        else:
            self._with_columns([*terms, Term(f"({test})", "bool")])

    def _sort(self):
        if order := self._order(self.keys() + self._identity):
            limit = "[[;; LIMIT 1; LIMIT 10; LIMIT 300; LIMIT 1000 OFFSET 31]]"
            self._add(f"SELECT * FROM {self._last} ORDER BY {order}{limit}")
            self.is_ordered = True

    def _distinct(self):
        self.has_keys = True
        if not (keys := self.keys(2, 4)):
            return
        rows = f"SELECT {', '.join(keys)} FROM {self._last}"
        operation = "[[UNION;INTERSECT;EXCEPT;INTERSECT ALL;EXCEPT ALL]]"
        both = f"{rows} WHERE {self.condition()} {operation} {rows} WHERE {self.condition()}"
        self._add(self.random.choice([rows.replace("SELECT", "SELECT DISTINCT"), both, both]))
        self.columns, self._identity = {name: self.columns[name] for name in keys}, keys
        if " ALL " in self._selects[-1]:
            count = self.fresh([Term("count(*)", "int", 2**20)])
            self._add(f"SELECT {_items(self.columns | count)} FROM {self._last} GROUP BY ALL")
            self.columns |= self.named(count)

    def _narrow(self):
        if keys := list(dict.fromkeys(self.keys(2, 5) + self._identity)):
            self._add(f"SELECT {', '.join(keys)} FROM {self._last}")
            self.columns = {name: self.columns[name] for name in keys}

    def _stack(self):
        (part,) = self.fresh([Term("", "int")])
        rows = f"AS {part} FROM {self._last}"
        self._add(f"SELECT *, 0 {rows} WHERE {self.condition()} UNION ALL SELECT *, 1 {rows}")
        self.columns |= self.named({part: Term("", "int", 1, 127)})
        self._identity = [*self._identity, part]


def _items(terms):
    items = (f"{x.text} AS {name}" if x and x.text != name else name for name, x in terms.items())
    return ",\n    ".join(items)

"""Random chains of dataframe methods, with Polars as the oracle."""

import datetime as dt
from dataclasses import replace
from decimal import Decimal

import polars as pl

import gpuframe as gf
from tests.differential import api_rules as rules
from tests.differential.queries import Query, time_type
from tests.differential.terms import MAX_ROWS, VALUES, Term


class ApiQuery(Query):
    either = " | "

    def __init__(self, random, steps):
        kinds = [*VALUES.split(), "text", "float", "host_column"]
        super().__init__(random, rules.SCALARS, rules.LITERALS, kinds, time_type(random))
        self.is_ordered, self._has_joined, self._lines = True, False, ["t"]
        for step in steps:
            getattr(self, f"_{step}")()
        self.text = "\n".join(self._lines)

    def reference(self, name):
        return f"col('{name}')"

    def ours(self, frames):
        return self._evaluate(gf, frames)

    def expected(self, tables):
        frames = {name: pl.from_arrow(table) for name, table in tables.items()}
        query = self._evaluate(pl, frames)
        return query.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())

    def _evaluate(self, library, frames):
        is_ours, unit, zone = library is gf, self.time_type.unit, self.time_type.tz
        time = pl.Datetime(unit, zone)

        def fitted(value, dtype):
            """Our literals take the unit of the column beside them. Polars' are microseconds."""
            return value if is_ours else pl.lit(value).cast(dtype)

        def first_extreme(expr, end):
            """Of tied texts, and of ties in a sorted column, Polars can give the last."""
            if is_ours:
                return getattr(expr, f"arg_{end}")()
            return (expr == getattr(expr, end)()).arg_max().cast(pl.Int64)

        names = {
            "first_extreme": first_extreme,
            "OURS": is_ours,
            "for_peer": lambda expr, dtype: expr if is_ours else expr.cast(dtype),
            # Our sorts are always stable, and our joins and `unique` keep the order of their input.
            "STABLE": {} if is_ours else {"maintain_order": True},
            "LEFT_FIRST": {} if is_ours else {"maintain_order": "left_right"},
            "date": dt.date,
            "moment": lambda *parts: fitted(dt.datetime(*parts, tzinfo=zone and dt.UTC), time),
            "span": lambda *days, **parts: fitted(dt.timedelta(*days, **parts), pl.Duration(unit)),
            "decimal": Decimal,
        }
        lazy = {name: frame.lazy() for name, frame in frames.items()}
        return eval(f"({self.text})", vars(library) | names | lazy)

    def _add(self, line):
        self._lines.append(self.pick(line))

    def _with_columns(self, terms):
        terms = self.fresh(terms)
        self._add(f".with_columns({_arguments(terms)})")
        self.columns |= self.named(terms)

    def _aggregates(self, low, high, columns=None):
        choices = rules.AGGREGATES + rules.AGGREGATES_IN_ORDER * self.is_ordered
        return self.some(lambda: self.apply(choices, columns=columns), low, high)

    def _flags(self, keys):
        return [self.random.random() < 0.5 for _ in keys]

    def _compute(self):
        self._with_columns(self.some(lambda: self.term(depth=3), 5, 9))

    def _filter(self):
        self._add(f".filter({self.condition()})")
        if self.random.random() < 0.2 and (test := self.apply(rules.AGGREGATES, "bool")):
            self.has_keys = True
            self._add(f".filter({test.text}.over({self.keys()}))")
        if (number := self.term("int", 0)) and self.random.random() < 0.3:
            # A row that was filtered out cannot raise, whatever moves. In Polars it can.
            self._add(f".filter({number.text}.is_between(-100, 100))")
            self._with_columns([Term(f"{number.text}.cast(Int8, strict=OURS)", "int", 100, 127)])
            self._add(f".filter({self.reference(list(self.columns)[-1])} != 2)")

    def _group(self):
        self.has_keys = True
        keys = {name: self.columns[name] for name in self.keys(0)}
        if self.random.random() < 0.3 and (key := self.term(depth=1)).kind in VALUES.split():
            keys |= self.fresh([key])
        aggregates = self._aggregates(4, 7)
        results = self.fresh([*aggregates, self.grammar.term(aggregates, depth=1)])
        if keys:
            self.is_ordered &= self.random.random() < 0.5
            self._add(f".group_by({_arguments(keys)} maintain_order={self.is_ordered})")
        self._add(f".{'agg' if keys else 'select'}({_arguments(results)})")
        self.columns = self.named(keys | results)
        if keys and not self.is_ordered and self.random.random() < 0.5:
            self._add(f".sort({list(keys)})")
            self.is_ordered = True

    def _window(self):
        self.has_keys = True
        terms = self._aggregates(1, 2)
        keys = self.keys(0, 2)
        over = f".over({keys})" if keys else ""
        terms = [replace(term, text=term.text + over) for term in terms]
        if self.is_ordered:
            if keys and self.random.random() < 0.4:
                over = f".over({keys}, order_by={self.keys(1, 1)}, descending=[[True;False]])"
            ordered = self.some(lambda: self.apply(rules.IN_ORDER), 2, 4)
            ordered.append(self.grammar.apply(rules.IN_ORDER, ordered, depth=0))
            terms += [replace(term, text=term.text + over) for term in ordered if term]
        self._with_columns(terms)

    def _join(self):
        right, text = self.columns_of("u"), "u"
        if self._has_joined:
            names = dict(zip(right, self.fresh(right.values()), strict=True))
            right = self.named({names[name]: term for name, term in right.items()})
            text += f".rename({names})"
        self.has_keys = self._has_joined = True
        if self.random.random() < 0.3:
            text += f".filter({self.condition(right)})"
        if not (pairs := self.key_pairs(right)):
            return
        left_on, right_on = map(list, zip(*pairs, strict=True))
        how = self.pick("[[inner;inner;left;left;right;full;semi;anti]]")
        if how not in ("semi", "anti"):
            if is_unique := self.multiplies_rows or self.random.random() < 0.3:
                text += f".unique({right_on}, keep='[[first;last]]', **STABLE)"
            self.note_join(how, may_multiply=not is_unique and "u_id" not in right_on)
            self.columns |= right
        self.is_ordered &= self.random.random() < 0.7
        order = "**LEFT_FIRST" if self.is_ordered else "maintain_order='none'"
        self._add(
            f".join({text}, left_on={_join_keys(left_on, self.columns)}, "
            f"right_on={_join_keys(right_on, right)}, how='{how}', "
            f"nulls_equal=[[False;False;True]], coalesce=False, {order})"
        )

    def _sort(self):
        keys = self.keys()
        flags = f"descending={self._flags(keys)}, nulls_last={self._flags(keys)}"
        self._add(f".sort({keys}, {flags}, **STABLE)")
        if self.is_ordered and self.random.random() < 0.6:
            self._add(".[[head(1);head(10);head(300);tail(33);slice(31, 1000);slice(-40, 7)]]")

    def _distinct(self):
        self.has_keys = True
        keep = "[[first;last;none]]" if self.is_ordered else "none"
        self._add(f".unique({self.keys()}, keep='{keep}', **STABLE)")

    def _narrow(self):
        keys = self.keys(2, 6)
        self._add(f".select({keys})")
        self.columns = {name: self.columns[name] for name in keys}
        if self.is_ordered and self.random.random() < 0.4:
            numbers = self.named(self.fresh([Term("", "int", MAX_ROWS)]))
            (name,) = numbers
            self._add(f".with_row_index('{name}').cast({{'{name}': Int64}})")
            self.columns |= numbers

    def _stack(self):
        rows = f"rows{len(self._lines)}"
        self._lines[0] = f"concat([({rows} := {self._lines[0]}"
        self._add(f").filter({self.condition()}), {rows}[[;.drop_nulls({self.keys(1, 1)})]]])")


def _join_keys(names, columns):
    """Polars joins decimals only if they are of one type."""
    keys = (
        f"for_peer(col('{x}'), Decimal(38, 4))" if columns[x].kind == "decimal" else repr(x)
        for x in names
    )
    return f"[{', '.join(keys)}]"


def _arguments(terms):
    return "".join(f"\n    {name}={term.text}," for name, term in terms.items()) + "\n"

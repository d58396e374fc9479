"""Calls to try on a column `x` of any type and its twin `y`. Most suit only a few types."""

from operator import methodcaller

import gpuframe as gf
from planner.sql.functions.aggregates import AGGREGATES as SQL_AGGREGATES
from planner.sql.functions.scalars import SCALARS as SQL_SCALARS

N, REAL, WORDS = gf.col("narrow_int64"), gf.col("float64"), gf.col("words")
_CAST_TO = (
    *(gf.Boolean, gf.Int8, gf.Int64, gf.UInt32, gf.UInt64, gf.Float32, gf.Float64, gf.String),
    *(gf.Decimal(9, 1), gf.Decimal(38, 20), gf.Date, gf.Duration("ms")),
    *(gf.Datetime("us"), gf.Datetime("ms", "Asia/Tokyo"), gf.Enum(["high", "low", "a"])),
)
_OPERATORS = "add sub mul truediv floordiv mod pow and or xor eq ne lt le gt ge"


def _methods(names, *args, of=lambda x: x, **options):
    calls = (methodcaller(name, *args, **options) for name in names.split())
    return [lambda x, y, call=call: call(of(x)) for call in calls]


def _text(names, *args, **options):
    return _methods(names, *args, of=lambda x: x.str, **options)


def _temporal(names, *args, **options):
    return _methods(names, *args, of=lambda x: x.dt, **options)


def _binary(names):
    return [lambda x, y, name=name: getattr(x, name)(y) for name in names.split()]


SCALARS = [
    *_binary(" ".join(f"__{name}__" for name in _OPERATORS.split())),
    *_binary("eq_missing ne_missing fill_null fill_nan"),
    *_methods("__add__ __mul__ __truediv__ __floordiv__ __mod__ __pow__ __lt__", 3),
    *_methods("__mul__ __truediv__ __pow__ __lt__ __eq__", gf.col("float32")),
    *_methods("__mul__ __floordiv__ __lt__", gf.col("uint64")),
    *_methods("__neg__ not_ abs sign floor ceil is_null is_not_null is_nan is_finite is_infinite"),
    *_methods("sqrt cbrt exp log log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh"),
    *(each for digits in (0, 2) for each in _methods("round", digits)),
    *_methods("round", 1, mode="half_away_from_zero"),
    *(each for dtype in _CAST_TO for each in _methods("cast", dtype)),
    *_methods("cast", gf.Int16, strict=False),
    *_methods("is_in", [1, 5]),
    *_methods("is_in", range(0, 900, 7)),
    *_methods("is_in", [n << 40 for n in range(99)]),
    *_methods("is_in", [n / 7 for n in range(99)]),
    *_methods("is_in", [f"row {n}" for n in range(99)]),
    *_methods("cut", [0, 1.5, 7]),
    *_text("len_bytes len_chars to_lowercase to_uppercase strip_chars to_date to_datetime"),
    *_text("contains starts_with ends_with count_matches find split strip_chars", "a"),
    *_text("contains count_matches find extract", r"(\d+)x?"),
    *_text("replace replace_all", r"(\d+)", "<$1>"),
    *_text("replace replace_all", "a", "b", literal=True),
    *_text("head tail zfill pad_start pad_end", 5),
    *_text("slice", N, N),
    *_text("to_datetime", "%Y-%m-%d %H:%M", time_zone="Europe/Berlin"),
    *_temporal("year iso_year quarter month week day days_in_month weekday ordinal_day date"),
    *_temporal("hour minute second millisecond microsecond nanosecond total_days epoch"),
    *_temporal("month_start month_end is_leap_year to_string"),
    *(each for step in ("1mo", "2d", "5h") for each in _temporal("truncate round offset_by", step)),
    *_temporal("strftime", "%d %B %Y"),
    *_temporal("replace_time_zone convert_time_zone", "America/New_York"),
    *_methods("len first last", of=lambda x: x.list),
    *_methods("get head", N, of=lambda x: x.list),
    *_methods("join", "-", of=lambda x: x.list),
    lambda x, y: x.clip(y, y),
    lambda x, y: gf.when(N > 1).then(x).otherwise(y),
    lambda x, y: gf.concat_str(x, y),
    lambda x, y: gf.concat_str(x, y, separator="-", ignore_nulls=True),
    lambda x, y: gf.date(x, y, 1),
    *(gf.arctan2, gf.sum_horizontal, gf.mean_horizontal, gf.min_horizontal, gf.max_horizontal),
]
SQL_EXPRESSIONS = [
    *(f"{name}({{x}})" for name in SQL_SCALARS),
    *(f"{name}({{x}}, {{y}})" for name in SQL_SCALARS),
    *("round({x}, 2)", "{x} // {y}", "{x} % {y}", "{x} + INTERVAL 1 MONTH", "repeat({x}, id)"),
    *("{x} LIKE 'a%b_c'", "{x} ILIKE '%a%'", "strftime({x}, '%c')", "strptime({x}, '%Y')"),
    *(f"CAST({{x}} AS {name})" for name in ("INT", "DOUBLE", "DECIMAL(30, 3)", "VARCHAR", "DATE")),
]

AGGREGATES = [
    *_methods("count null_count any all sum mean product var std skew min max median implode"),
    *_methods("first last n_unique arg_min arg_max"),
    *_methods("quantile", 0.3, "linear"),
    *_text("join", "-"),
    *(gf.corr, gf.cov),
    lambda x, y: gf.len(),
]
SQL_AGGREGATE_CALLS = [
    *(f"{name}({{x}})" for name in SQL_AGGREGATES),
    *(f"{name}({{x}}, {{y}})" for name in SQL_AGGREGATES),
    *("quantile_cont({x}, 0.3)", "quantile_disc({x}, 0.3)", "sum(DISTINCT {x})"),
]

WINDOWS = [
    *_methods("cum_sum cum_prod cum_min cum_max cum_count shift diff rank rle_id sort interpolate"),
    *_methods("forward_fill backward_fill is_first_distinct is_last_distinct"),
    *_methods("cum_sum", reverse=True),
    *_methods(
        " ".join(f"rolling_{n}" for n in ["sum", "mean", "min", "max", "median", "var", "std"]), 3
    ),
    *_methods("rolling_median", 5000),
    *_methods("rolling_quantile", 0.3, window_size=3),
    *_methods("rolling_sum_by", "naive", "1mo"),
    *_methods("ewm_mean ewm_var ewm_std", alpha=0.1),
    *_methods("ewm_mean ewm_var", alpha=0.1, adjust=False),
    *_methods("ewm_mean_by", "naive", half_life="1d"),
    lambda x, y: REAL.rolling_mean_by(x, "2d"),
    lambda x, y: gf.rolling_corr(x, y, window_size=3),
    lambda x, y: gf.rolling_cov(x, y, window_size=3),
    lambda x, y: gf.rolling_ols(x, y, 9).fitted(),
    lambda x, y: gf.ols(x, y).residuals(),
]
_ROWS = "OVER (PARTITION BY few ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)"
SQL_WINDOWS = [
    *(f"{name}({{x}}) {_ROWS}" for name in ("count", "sum", "min", "max", "bool_and")),
    *(f"{name}({{x}}) OVER (ORDER BY id)" for name in ("sum", "avg", "min", "stddev", "product")),
    f"last_value({{x}}) {_ROWS}",
    f"quantile_disc({{x}}, 0.3) {_ROWS}",
    f"nth_value({{x}}, 2 IGNORE NULLS) {_ROWS}",
    "lag({x}, few, {y}) OVER (ORDER BY id)",
    "cume_dist() OVER (PARTITION BY {y} ORDER BY {x})",
    *(
        f"sum(id) OVER (ORDER BY {{x}} RANGE BETWEEN {reach} PRECEDING AND {reach} FOLLOWING)"
        for reach in ("2", "0.5", "INTERVAL 1 DAY", "INTERVAL 1 MONTH")
    ),
]


def _joined(how):
    return lambda t, x: t.select(x).join(t.select(x, found=f"other_{x}"), on=x, how=how)


def _as_of(**options):
    return lambda t, x: t.select(x, "few").join_asof(t.select(x, "few", "id"), on=x, **options)


RELATIONS = [
    *map(_joined, ("inner", "full", "anti")),
    *(_as_of(), _as_of(by="few", strategy="nearest"), _as_of(tolerance=2), _as_of(tolerance="1mo")),
    lambda t, x: t.select(x, "id").join_asof(t.select(x, "id", "few"), on="id", by=x),
    lambda t, x: t.select(x).filter(gf.col(x).is_not_null()),
    lambda t, x: t.group_by(x).len(),
    lambda t, x: t.group_by(x, "words", "few").agg(REAL.sum().alias("total")),
    lambda t, x: t.select(x, "id").unique(x, keep="last"),
    lambda t, x: t.select(x).sort(x, descending=True),
    lambda t, x: t.select(x, "id").top_k(3, by=x),
    lambda t, x: t.select(x).explode(x),
    lambda t, x: t.group_by("few").hist(x, bin_count=4),
    lambda t, x: t.group_by("few").hist(x, bins=[0, 1, 5]),
    lambda t, x: t.group_by_dynamic(x, every="1d").agg(gf.len()),
    lambda t, x: t.group_by_dynamic(x, every="1h", period="3h").agg(gf.len()),
    lambda t, x: t.group_by_dynamic(x, every="2i").agg(gf.len()),
    lambda t, x: t.ols(x, f"other_{x}", weights="id").coefficients,
    lambda t, x: t.ols("id", "few", by=x, cov="cluster", cluster=f"other_{x}").stats,
]

"""The expressions of the dataframe API, as Python that gpuframe and Polars both evaluate.

`for_peer(x, type)` casts in Polars alone, where our result type differs on purpose: counts and sums
of integers are Int64, and Float32 is summed as Float64. `OURS` is true in gpuframe alone.
"""

import math

from tests.differential.terms import (
    INT64_ROOM,
    MOST_ROWS,
    NUMBERS,
    VALUES,
    Rule,
    at_most,
    plus,
    summed,
)

LITERALS = {
    "int": "[[0;1;2;7;(-1);(-3);100]]",
    "uint": "[[0;1;2;7;100]]",
    "float": "[[0.0;0.5;(-2.5);7.0]]",
    "single": "[[0.0;0.5;(-2.5);7.0]]",
    "decimal": "decimal('[[0.00;0.07;-0.50]]')",
    "bool": "[[True;False]]",
    "text": "[['';'a';'ab';'b';'€';'a shared prefix']]",
    "date": "date([[1970, 1, 1;1969, 12, 31;2000, 2, 29]])",
    "time": "moment([[1970, 1, 1;1969, 12, 31, 23, 59;2000, 2, 29, 12]])",
    "span": "span([[0;days=1;hours=-5;seconds=90]])",
}
_COMPARE = "[[==;!=;<;<=;>;>=]]"
_ROWS = at_most(MOST_ROWS)
_EXACT = 2**52
# Polars takes differences of running sums, so its error grows with the values.
_TAME = 2**13 * MOST_ROWS
_ORDERED = f"{NUMBERS} date time span"

SCALARS = [
    *[Rule("bool", f"({{T}} {_COMPARE} [[{{T}};{{=T}}]])", over=VALUES)] * 4,
    Rule("bool", f"({{int}} {_COMPARE} [[{{uint}};{{float}};{{=float}}]])"),
    Rule("bool", "{T}.[[eq_missing;ne_missing]]({T})", over=VALUES),
    Rule("bool", "{T}.[[is_null;is_not_null]]()", over=f"{VALUES} passenger"),
    Rule("bool", "{T}.is_in([{=T}, {=T}, {=T}])", over="int uint text date"),
    Rule("bool", "{T}.is_between({T}, {T}, '[[both;left;right;none]]')", over=_ORDERED),
    Rule("bool", "{T}.[[is_nan;is_not_nan;is_finite;is_infinite]]()", over="float single"),
    *[Rule("bool", "({bool} [[&;|;|;^]] {bool})")] * 3,
    Rule("bool", "(~{bool})"),
    Rule("bool", "{T}.cast(Boolean)", over="int uint float"),
    Rule("bool", "{text}.str.[[starts_with;ends_with]]([[{=text};{text}]])"),
    Rule("bool", "{text}.str.contains([[{=text}, literal=True;'^a.*[bc]$']])"),
    Rule("bool", "{T}.dt.is_leap_year()", over="date time"),
    *[Rule("T", "when({bool}).then({T})[[;.otherwise({T});.otherwise({T})]]", over=VALUES)] * 2,
    Rule("T", "when({bool}).then({T}).when({bool}).then({T}).otherwise({T})", over=VALUES),
    Rule("T", "coalesce({T}, {T})", over=VALUES),
    Rule("T", "{T}.fill_null({=T})", over="int uint float single bool text date"),
    Rule("T", "[[min;max]]_horizontal({T}, {T})", over=_ORDERED),
    Rule("T", "{T}.clip([[0, 7;1, 100]])", plus(100), over="int uint float"),
    Rule("T", "({T} + [[{T};{=T}]])", sum, over=f"{NUMBERS} span"),
    Rule("T", "({T} - [[{T};{=T}]])", sum, over="int float single decimal span"),
    # Polars rounds a product of decimals to the larger scale.
    Rule("T", "({T} * [[{T};{=T}]])", math.prod, over="int uint float single"),
    Rule("T", "({T} [[//;%]] [[{T};{=T}]])", max, over="int uint"),
    Rule("T", "[[(-{T});{T}.abs()]]", max, over="int float single decimal span"),
    Rule("T", "({T} [[&;|;^]] {T})", lambda sizes: 2 * max(sizes), over="int uint"),
    Rule("T", "{T}.sign()", over="int float single"),
    Rule("T", "{T}.[[floor;ceil;round]]()", over="float single"),
    Rule("T", "{T}.fill_nan([[{=T};None]])", over="float single"),
    Rule("int", "({int}.cast(Int64) [[+;-]] {T}.cast(Int64))", sum, INT64_ROOM, "int uint bool"),
    Rule("int", "({int}.cast(Int64) * {int})", math.prod, INT64_ROOM),
    Rule("int", "{T}.cast(Int8, strict=False)", at_most(127), 127, "uint"),
    Rule("int", "{T}.cast(Int64, strict=False)", room=INT64_ROOM, over="int"),
    Rule("int", "{T}.cast(Int16, strict=False).cast(Int32)", at_most(2**15), 2**31 - 1, NUMBERS),
    Rule("uint", "{T}.cast(UInt8, strict=False)", at_most(255), 255, "int uint float"),
    Rule("int", "{text}.str.slice(0, 4).cast(Int64, strict=False)", at_most(9999)),
    Rule("int", "for_peer({text}.str.[[len_chars;len_bytes]](), Int64)", at_most(9999)),
    Rule("int", "{T}.dt.[[year;iso_year]]()", at_most(9999), 2**31 - 1, "date time"),
    Rule("int", "{T}.dt.[[quarter;month;week;day;weekday]]()", at_most(53), 127, "date time"),
    Rule("int", "{time}.dt.[[hour;minute;second]]()", at_most(60), 127),
    Rule("int", "{span}.dt.total_[[days;hours;seconds]]()", lambda sizes: sizes[0] * 86_400),
    Rule("float", "{T}.cast(Float64)", over="int uint single bool"),
    Rule("float", "({float} [[+;-;*]] {T})", math.prod, over="int single"),
    Rule("single", "{T}.cast(Float32)", over="int float"),
    Rule("decimal", "({decimal} [[+;-]] {int})", lambda sizes: 10**4 * sum(sizes)),
    Rule("text", "({text} + [[{text};{=text}]])"),
    Rule("text", "concat_str({text}, {text}, separator='-', ignore_nulls={=bool})"),
    Rule("text", "{text}.str.[[to_lowercase;to_uppercase;strip_chars]]()"),
    Rule("text", "{text}.str.[[slice([[0;1;-2]], [[1;3;None]]);head([[2;-1]]);tail([[2;-1]])]]"),
    Rule("text", "{text}.str.[[strip_prefix;strip_suffix]]({=text})"),
    Rule("text", "{text}.str.[[replace;replace_all]]('[[a;ab]]', {=text}, literal=True)"),
    Rule("text", "{text}.str.[[pad_start;pad_end]](5, '*')"),
    Rule("text", "{text}.str.split('[[,; ;b]]').list.[[first;last]]()"),
    Rule("text", "{T}.cast(String)", over="int uint bool decimal date"),
    Rule("T", "{T}.dt.[[month_start();month_end()]]", plus(31), over="date"),
    Rule("T", "{T}.dt.truncate('[[1d;1w;1mo;1y]]')", plus(366), over="date time"),
    Rule("T", "{T}.dt.offset_by('[[3d;-1mo;1y]]')", plus(366), over="date time"),
    Rule("time", "{time}.dt.[[truncate;round]]('[[1h;15m;7s]]')", plus(1)),
    Rule("time", "({time} [[+;-]] {span})", sum),
    Rule("span", "({time} - {time})", sum),
    Rule("date", "{time}.dt.date()"),
    # The sign of a zero that was a group's key or its minimum is anyone's choice.
    Rule("rough", "({T} / [[{T}.abs();{=T}]])", over="float single"),
    Rule("rough", "({T} / {T})", over="int uint"),
    Rule("rough", "{T}.[[sqrt;cbrt;exp;log1p;sin;cos;tanh;arctan]]()", over="float single"),
    Rule("rough", "{decimal}.cast(Float64)"),
]

AGGREGATES = [
    Rule("int", "for_peer(len(), Int64)", _ROWS),
    Rule("int", "for_peer({T}.[[count;null_count;n_unique]](), Int64)", _ROWS, INT64_ROOM, VALUES),
    Rule("int", "for_peer({T}, Int64)[[;.filter({bool})]].sum()", summed, INT64_ROOM, "int bool"),
    Rule("float", "{float}[[;.filter({bool})]].sum()", summed, _EXACT),
    Rule("single", "for_peer(for_peer({single}, Float64).sum(), Float32)", summed, _EXACT),
    Rule("decimal", "{decimal}.sum()", summed, 10**36),
    *[Rule("T", "{T}[[;;.filter({bool})]].[[min;max]]()", over=VALUES)] * 2,
    Rule("bool", "{bool}.[[any;all]]()"),
    Rule("rough", "{T}[[;.filter({bool})]].mean()", summed, _EXACT, "int uint float bool"),
    Rule("rough", "{T}.[[var;std]]([[;ddof=0]])", summed, _EXACT, "int float"),
    Rule("rough", "{T}.median()", summed, _EXACT, "int uint float"),
    Rule("rough", "{int}.quantile([[0.0;0.25;0.9]], '[[lower;higher;linear]]')", summed, _EXACT),
]

AGGREGATES_IN_ORDER = [
    Rule("T", "{T}[[;.filter({bool});.drop_nulls()]].[[first;last]]()", over=VALUES),
    Rule("T", "{T}.sort_by({int}, descending={=bool}, **STABLE).[[first;last]]()", over=VALUES),
    Rule("int", "for_peer({T}.[[arg_min;arg_max]](), Int64)", _ROWS, INT64_ROOM, "int uint date"),
]

_FRAME = "[[2;3;33;300]], min_samples=[[1;2]], center={=bool}"
IN_ORDER = [
    Rule("int", "for_peer({T}, Int64).cum_sum(reverse={=bool})", summed, INT64_ROOM, "int bool"),
    Rule("float", "{float}.cum_sum(reverse={=bool})", summed, _EXACT),
    Rule("T", "{T}.[[cum_min;cum_max]](reverse={=bool})", over=_ORDERED),
    Rule("int", "for_peer({T}.cum_count(reverse={=bool}), Int64)", _ROWS, INT64_ROOM, VALUES),
    Rule("T", "{T}.shift([[1;-1;2;33;-1025]])", over=VALUES),
    Rule("T", "{T}.shift([[1;-2]], fill_value={=T})", over="int float bool"),
    Rule("T", "{T}.diff([[1;-1;3]])", lambda sizes: 2 * sizes[0], over="int float single span"),
    Rule("T", "{T}.[[forward_fill;backward_fill]]([[;1;40]])", over=VALUES),
    Rule(
        "int",
        "for_peer({T}.rank('[[min;max;dense;ordinal]]', descending={=bool}), Int64)",
        _ROWS,
        INT64_ROOM,
        VALUES,
    ),
    Rule("float", "{T}.rank()", at_most(2 * MOST_ROWS), over=VALUES),
    Rule("int", "for_peer({T}.rle_id(), Int64)", _ROWS, INT64_ROOM, VALUES),
    Rule("bool", "{T}.is_[[first_distinct;last_distinct;duplicated;unique]]()", over=VALUES),
    Rule("int", f"for_peer({{int}}, Int64).rolling_sum({_FRAME})", summed, INT64_ROOM),
    Rule("T", f"{{T}}.rolling_[[min;max]]({_FRAME})", over="int uint float date"),
    Rule("rough", f"{{T}}.rolling_[[mean;median]]({_FRAME})", summed, _TAME, "int float"),
    Rule("rough", f"{{int}}.rolling_var({_FRAME})", summed, _TAME),
    Rule("rough", "{int}.ewm_mean(alpha=0.25, adjust={=bool}, ignore_nulls={=bool})", summed, _TAME),
]

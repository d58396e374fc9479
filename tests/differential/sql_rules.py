"""The expressions of SQL, as text that gpuframe and DuckDB both read."""

import math

from tests.differential.terms import INT64_ROOM, MAX_ROWS, NUMBERS, Rule, at_most, plus, summed

# No durations: DuckDB's intervals are a type with months.
VALUES = f"{NUMBERS} bool text date time"
LITERALS = {
    "int": "[[0;1;2;7;(-1);(-3);100]]",
    "uint": "[[0;1;2;7;100]]",
    "float": "[[0e0;5e-1;(-25e-1);7e0]]",
    "single": "[[0;0.5;(-2.5);7]]",
    "decimal": "[[0.00;0.07;(-0.5)]]",
    "bool": "[[TRUE;FALSE]]",
    "text": "[['';'a';'ab';'b';'€';'a shared prefix']]",
    "date": "DATE '[[1970-01-01;1969-12-31;2000-02-29]]'",
    "time": "TIMESTAMP '[[1970-01-01 00:00:00;1969-12-31 23:59:00;2000-02-29 12:00:00]]'",
}
COMPARE = "[[=;<>;<;<=;>;>=]]"
_ROWS = at_most(MAX_ROWS)
_EXACT = 2**52
_PARTS = "year;isoyear;quarter;month;week;day;dayofweek;isodow;dayofyear"


def _places(text):
    """Where two decimals would meet in over 38 digits, DuckDB drops places and we keep them."""
    return f"CAST({text} AS DECIMAL(38, 4))"


SCALARS = [
    *[Rule("bool", f"({{T}} {COMPARE} [[{{T}};{{=T}}]])", over=VALUES)] * 4,
    Rule("bool", f"({{int}} {COMPARE} [[{{uint}};{{float}};{{=decimal}}]])"),
    Rule("bool", f"({{T}} {COMPARE} [[-1;128;256;-2147483648;1e3;2.5]])", over=NUMBERS),
    Rule("bool", f"({{T}} {COMPARE} {{int}})", over="single decimal"),
    Rule("bool", "({bool} [[AND;OR]] [[TRUE;FALSE;NULL]])"),
    Rule("bool", "CAST({T} AS BOOLEAN)", over=NUMBERS),
    Rule("bool", f"({{date}} {COMPARE} {{time}})"),
    Rule("bool", "({T} IS [[;NOT ]]DISTINCT FROM {T})", over=VALUES),
    Rule("bool", "({T} IS [[;NOT ]]NULL)", over=VALUES),
    Rule("bool", "({T} [[;NOT ]]IN ({=T}, {=T}, [[{=T};{T};NULL]]))", over=VALUES),
    Rule("bool", "({T} [[;NOT ]]BETWEEN [[{T};{=T}]] AND {T})", over=VALUES),
    Rule("bool", "[[isnan;isinf;isfinite]]({T})", over="float single"),
    *[Rule("bool", "({bool} [[AND;OR;OR]] {bool})")] * 3,
    Rule("bool", "[[(NOT {bool});({bool} IS [[;NOT ]][[TRUE;FALSE]])]]"),
    Rule("bool", "({text} [[;NOT ]][[LIKE;ILIKE]] '[[a%;%b;%a_b%;_;%a%b%;]]')"),
    Rule("bool", "[[starts_with;ends_with;contains]]({text}, [[{=text};{text}]])"),
    *[Rule("T", "CASE WHEN {bool} THEN {T} [[;ELSE {T} ;ELSE {=T} ]]END", over=VALUES)] * 2,
    Rule("T", "CASE {int} WHEN {=int} THEN {T} WHEN {int} THEN {T} ELSE {T} END", over=VALUES),
    Rule("T", "[[coalesce;least;greatest]]({T}, [[{T};{=T}]])", over=VALUES),
    Rule("T", "nullif({T}, {=T})", over=VALUES),
    Rule("T", "({T} + [[{T};{=T}]])", sum, over=NUMBERS),
    Rule("T", "({T} - [[{T};{=T}]])", sum, over="int float single decimal"),
    Rule("T", "({T} * [[{T};{=T}]])", math.prod, over="int uint float single"),
    Rule("decimal", _places("{decimal} * [[{decimal};{=decimal}]]"), math.prod),
    Rule("T", "({T} [[//;%]] [[nullif({T}, 0);2;7]])", max, over="int uint"),
    Rule("T", "[[(- {T});abs({T})]]", max, over="int float single decimal"),
    Rule("T", "({T} [[&;|]] {T})", lambda sizes: 2 * max(sizes), over="int uint"),
    Rule("T", "[[floor;ceil;round;trunc]]({T})", plus(100), over="float single"),
    Rule("decimal", _places("[[floor;ceil;round;trunc]]({decimal})"), plus(10**4)),
    Rule("int", "({int} [[//;%]] [[(-1);(-3)]])", max),
    Rule("int", "[[(~ {int});xor({int}, {int})]]", lambda sizes: 2 * max(sizes) + 1),
    Rule("int", "round({int}, -1)", plus(10)),
    Rule("T", "({T} % [[2;0.25;(-7)]])", plus(1000), over="float decimal"),
    Rule("float", "[[coalesce;least;greatest]]({float}, {T})", math.prod, over="int single"),
    Rule("decimal", _places("round({decimal}, 1)"), plus(1000)),
    Rule(
        "int", "(CAST({int} AS BIGINT) [[+;-]] CAST({T} AS BIGINT))", sum, INT64_ROOM, "uint bool"
    ),
    Rule("int", "(CAST({int} AS BIGINT) * {int})", math.prod, INT64_ROOM),
    Rule("int", "CAST(TRY_CAST({T} AS SMALLINT) AS INT)", at_most(2**15), 2**31 - 1, NUMBERS),
    Rule("uint", "TRY_CAST({T} AS UTINYINT)", at_most(255), 255, "int uint"),
    Rule("int", "sign({T})", at_most(1), 127, "int decimal"),
    Rule("int", "[[length({text});strlen({text});strpos({text}, {=text})]]", at_most(9999)),
    Rule("int", f"[[{_PARTS}]]({{T}})", at_most(9999), over="date time"),
    Rule("int", "[[hour;minute;second;millisecond]]({time})", at_most(60_000)),
    Rule("int", "date_diff('[[day;month;year]]', {T}, {T})", sum, over="date time"),
    Rule("int", "({date} - {date})", sum),
    Rule("float", "CAST({T} AS DOUBLE)", over="int uint single"),
    Rule("float", "({float} [[+;-;*]] {T})", math.prod, over="int single"),
    Rule("single", "CAST({int} AS FLOAT)"),
    Rule("decimal", _places("{decimal} [[+;-;*]] {int}"), lambda x: 10**4 * math.prod(x)),
    Rule("decimal", "TRY_CAST({T} AS DECIMAL(9, 1))", at_most(10**9), 10**17, "int decimal"),
    Rule("text", "[[({text} || {text});concat({text}, {text});concat_ws('-', {text}, {text})]]"),
    Rule("text", "[[lower;upper;trim;ltrim;rtrim]]({text})"),
    Rule("text", "substring({text}, [[0;1;2;-2]][[;, 1;, 3]])"),
    Rule("text", "[[left;right]]({text}, [[0;2;-1]])"),
    Rule("text", "substring({text}, {int} % 5, {int} % 4)"),
    Rule("text", "[[repeat({text}, {int} % 3);trim({text}, 'ab');regexp_extract({text}, 'a.')]]"),
    Rule("text", "strftime({T}, '%Y-%m-%d %a %j')", over="date time"),
    Rule("int", "date_diff('[[hour;week;quarter]]', {time}, {time})", lambda x: 24 * sum(x)),
    Rule("text", "replace({text}, {=text}, {=text})"),
    Rule("text", "[[lpad;rpad]]({text}, 5, '[[*;ñx]]')"),
    Rule("text", "split_part({text}, '[[,; ;b]]', [[1;2;-1]])"),
    Rule("text", "CAST({T} AS VARCHAR)", over="int uint bool decimal date time"),
    Rule("date", "[[last_day({date});({date} [[+;-]] 45)]]", plus(45)),
    Rule("date", "CAST({time} AS DATE)"),
    Rule("time", "date_trunc('[[year;quarter;month;week;day;hour]]', {time})", plus(366)),
    Rule("time", "({T} [[+;-]] INTERVAL [[1 MONTH;3 DAY;90 MINUTE]])", plus(31), over="date time"),
    # The sign of a zero that was a group's key or its minimum is anyone's choice.
    Rule("rough", "({T} / [[abs({T});{=T}]])", over="float single"),
    Rule("rough", "({T} / {T})", over="int uint decimal"),
    Rule("rough", "[[cbrt;tanh;atan]]({T})", over="int float decimal"),
]

# Each call ends in `$over`, which is where a window goes.
_END = "[[;; FILTER (WHERE {bool})]]$over"
AGGREGATES = [
    Rule("int", f"count([[*;{{T}}]]){_END}", _ROWS, INT64_ROOM, VALUES),
    # DuckDB's sum of integers is a HUGEINT.
    Rule("int", f"CAST(sum({{T}}){_END} AS BIGINT)", summed, INT64_ROOM, "int uint"),
    Rule("float", f"sum({{T}}){_END}", summed, _EXACT, "float single"),
    Rule("decimal", _places(f"sum({{decimal}}){_END}"), summed, 10**36),
    *[Rule("T", f"[[min;max]]({{T}}){_END}", over=VALUES)] * 2,
    Rule("bool", f"[[bool_and;bool_or]]({{bool}}){_END}"),
    Rule("rough", f"avg({{T}}){_END}", summed, _EXACT, "int uint float decimal"),
    # DuckDB raises at the variance of a NaN, and cuts the median of decimals to their scale.
    Rule("rough", f"[[var_samp;var_pop;stddev_samp]]({{int}}){_END}", summed, _EXACT),
    Rule("rough", f"[[median({{int}});quantile_cont({{int}}, 0.25)]]{_END}", summed, _EXACT),
    Rule("T", f"quantile_disc({{T}}, [[0.25;0.5;1.0]]){_END}", over=VALUES),
]

OF_GROUPS = [
    Rule("int", "CAST(count_if({bool}) AS BIGINT)", _ROWS),
    Rule("int", "regr_count({int}, {int})::BIGINT", _ROWS),
    Rule("rough", "avg(DISTINCT {int})", summed, _EXACT),
    Rule("rough", "[[corr;regr_slope;regr_avgx;regr_sxx]]({int}, {int})", summed, _EXACT),
    Rule("int", "count(DISTINCT {T})", _ROWS, INT64_ROOM, VALUES),
    Rule("int", "CAST(sum(DISTINCT {int}) AS BIGINT)", summed, INT64_ROOM),
    Rule("rough", "[[covar_pop;covar_samp]]({int}, {int})", summed, _EXACT),
]

OF_TIES = [
    Rule("int", "[[rank;dense_rank]]()$over", _ROWS),
    Rule("rough", "[[percent_rank;cume_dist]]()$over"),
]

OF_PLACES = [
    Rule("int", "[[row_number();ntile(3);ntile(100)]]$over", _ROWS),
    Rule("T", "[[lag;lead]]({T}[[;, 2;, 33;, 0]][[;; IGNORE NULLS]])$over", over=VALUES),
    Rule("T", "[[lag;lead]]({T}, 1, {=T})$over", over="int float text date"),
]

OF_FRAMES = [
    Rule("T", "[[first_value;last_value]]({T}[[;; IGNORE NULLS]])$over", over=VALUES),
    Rule("T", "nth_value({T}, 2[[;; IGNORE NULLS]])$over", over=VALUES),
]

"""The supported subset of DuckDB's syntax, as a parsing expression grammar (PEG).

sqlglot's parser serves many dialects and is lenient: it skips unexpected words, supplies missing
ones, and has its own operator precedence. Its tree hides that, so the tokens must also match this
grammar. A span in braces is parenthesized for sqlglot, which would group it differently. `entry`
tries a constant first only to be quick on long lists. A list in square brackets may not hold NULL,
which DuckDB treats differently there than in parentheses.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal as OneOf

from sqlglot.tokenizer_core import Token, TokenType

from planner.sql.parse.errors import BindError
from planner.sql.parse.keywords import RESERVED
from planner.sql.parse.peg import Grammar

Start = OneOf["query", "item"]

_RULES = """
query = (WITH cte ("," cte)*)? term ((UNION | INTERSECT | EXCEPT) (ALL | DISTINCT)? term)*
    order_by? (limit offset? | offset limit?)?
cte = name names? AS (NOT? MATERIALIZED)? subquery
term = select | values | subquery
values = VALUES row ("," row)* ","?
subquery = "(" query ")"
select = (items from? | from items?) (WHERE expression)? group_by? (HAVING expression)?
    (WINDOW name AS window ("," name AS window)*)? (QUALIFY expression)?
items = SELECT (DISTINCT (ON row)? | ALL)? item ("," item)* ","?
item = star | name ":" expression | expression (AS (word | string) | bare_alias)?
bare_alias = !(ESCAPE | EXCLUDE | FILTER | OVER | RENAME | REPLACE | WITHIN | WITHOUT) name
star = (name ".")? "*" ((EXCLUDE | EXCEPT) (column | "(" column ("," column)* ","? ")"))?
    (REPLACE aliases)? (RENAME aliases)?
aliases = expression AS word | "(" expression AS word ("," expression AS word)* ","? ")"
names = "(" name ("," name)* ","? ")"

from = FROM joined ("," joined)* ","?
joined = table (CROSS JOIN table | NATURAL join table | join joined (ON expression | USING names))*
join = (INNER | SEMI | ANTI | (LEFT | RIGHT | FULL) OUTER?)? JOIN
table = name ":" source | source ((AS (name | string) | name) names?)?
source = values | reader "(" string ")" | name | string | LATERAL? subquery | "(" joined ")"
reader = READ_CSV | READ_CSV_AUTO | READ_JSON | READ_JSON_AUTO | READ_NDJSON | READ_NDJSON_AUTO
    | READ_PARQUET

group_by = GROUP BY (ALL | group_key ("," group_key)* ","?)
group_key = "(" ")" | key
order_by = ORDER BY (ALL direction | key direction ("," key direction)* ","?)
direction = (ASC | DESC)? (NULLS (FIRST | LAST))?
key = !(plus_sign !operator) expression
plus_sign = "("* "+" ("+" | "(")* (number | name) ")"* !("(" | ".")
limit = LIMIT (ALL | expression) | FETCH (FIRST | NEXT) (!(ROW | ROWS) primary)? (ROW | ROWS) ONLY
offset = OFFSET expression (ROW | ROWS)?

expression = test ((AND | OR) test)*
test = NOT* comparison (is_test ("::" type)* compared?)*
is_test = IS NOT? (NULL | TRUE | FALSE | UNKNOWN) | ISNULL | NOTNULL | NOT NULL
    | IS NOT? DISTINCT FROM comparison !(IS NOT? DISTINCT)
comparison = value comparator (ANY | SOME | ALL) subquery | predicate compared?
compared = comparator NOT* predicate
comparator = "=" | "==" | "<>" | "!=" | "<" | "<=" | ">" | ">="
predicate = value (NOT? IN (subquery | row | constants) (operator operand)*)*
    (NOT? BETWEEN ASYMMETRIC? value AND value
    | (NOT? (LIKE | ILIKE | SIMILAR TO) | "!"? ("~" | "~~" | "~~*")) value (ESCAPE string)?)?
value = operand (operator operand)*
operator = arithmetic | "&" | "|" | "||" | "^@"
arithmetic = "+" | "-" | "*" | "/" | "//" | "%" | "**" | "^" | AT TIME ZONE
operand = ("+" | "-")* ("~" {operand (arithmetic operand)+} | "~" operand
    | primary ("::" type | "[" expression "]")*)

primary = "."? number | string | TRUE | FALSE | NULL | {interval} | {!INTERVAL type string}
    | subquery | "(" expression ("," expression)* ")" | EXISTS subquery
    | CASE expression? (WHEN expression THEN expression)+ (ELSE expression)? END
    | keyword_call | call | column
column = !(INTERVAL ("+" | "-" | "~")) name ("." word)?
row = "(" entry ("," entry)* ","? ")"
entry = constant !!("," | ")") | expression
constants = "[" constant ("," constant)* ","? "]"
constant = "-"? "."? number | string
interval = INTERVAL ((number | numeric_string | "(" expression ")") unit | string !unit)
unit = YEAR | YEARS | QUARTER | QUARTERS | MONTH | MONTHS | WEEK | WEEKS | DAY | DAYS | HOUR | HOURS
    | MINUTE | MINUTES | SECOND | SECONDS | MILLISECOND | MILLISECONDS | MICROSECOND | MICROSECONDS
    | DECADE | DECADES
type = (DECIMAL | DEC | NUMERIC) ("(" (number ("," number)?)? ")")?
    | ((CHAR | CHARACTER) VARYING? | VARCHAR | BPCHAR | STRING | TEXT) ("(" number ")")?
    | ENUM "(" string ("," string)* ")"
    | BOOLEAN | BOOL | LOGICAL | TINYINT | INT1 | SMALLINT | INT2 | INT16 | SHORT | INTEGER | INT
    | INT4 | INT32 | SIGNED | BIGINT | INT8 | INT64 | LONG | HUGEINT | INT128 | UTINYINT | USMALLINT
    | UINTEGER | UBIGINT | FLOAT | FLOAT4 | REAL | DOUBLE PRECISION? | FLOAT8 | DATE | DATETIME
    | TIMESTAMP ((WITH | WITHOUT) TIME ZONE)? | TIMESTAMPTZ | TIMESTAMP_S | TIMESTAMP_MS
    | TIMESTAMP_US | TIMESTAMP_NS | INTERVAL !unit

keyword_call = (CAST | TRY_CAST) "(" expression AS type ")"
    | EXTRACT "(" (word | string) FROM expression ")"
    | POSITION "(" value IN value ")"
    | SUBSTRING "(" expression (FROM expression (FOR expression)? | FOR expression
        | "," expression ("," expression)?) ")"
    | TRIM "(" (BOTH | LEADING | TRAILING)? (expression? FROM expression
        | expression ("," expression)?) ")"
call = !(EXTRACT | POSITION | SUBSTRING | TRIM | INTERVAL) (name | LEFT | RIGHT)
    "(" ("*" | (DISTINCT | ALL)? expression ("," expression)* ","?)? ((IGNORE | RESPECT) NULLS)? ")"
    (WITHIN GROUP "(" sorted_by ")")? (FILTER "(" WHERE? expression ")")? (OVER (name | window))?
window = "(" (!(PARTITION | ROWS | RANGE | GROUPS) name)?
    (PARTITION BY expression ("," expression)* ","?)? sorted_by? frame? ")"
sorted_by = ORDER BY expression direction ("," expression direction)* ","?
frame = (ROWS | RANGE | GROUPS) (BETWEEN bound AND bound | bound) (EXCLUDE NO OTHERS)?
bound = CURRENT ROW | expression (PRECEDING | FOLLOWING)
"""

_NUMBER, _STRING, _NUMERIC_STRING, _QUOTED_NAME = "0", "''", "'0'", '""'
_STRINGS = (TokenType.STRING, TokenType.HEREDOC_STRING, TokenType.BYTE_STRING)
_NUMERIC = re.compile(r"\s*[-+]?[0-9]+(\.[0-9]+)?\s*")


def _is_word(symbol: str) -> bool:
    return symbol == _QUOTED_NAME or not symbol.isascii() or symbol.replace("$", "").isidentifier()


_GRAMMAR = Grammar(
    _RULES,
    {
        "number": lambda symbol: symbol == _NUMBER,
        "string": lambda symbol: symbol in (_STRING, _NUMERIC_STRING),
        "numeric_string": lambda symbol: symbol == _NUMERIC_STRING,
        "word": _is_word,
        "name": lambda symbol: _is_word(symbol) and symbol not in RESERVED,
    },
)


def grouped(tokens: Sequence[Token], start: Start) -> list[Token]:
    """`tokens` with the parentheses that sqlglot needs. Raises if they do not fit the grammar."""
    symbols = [(symbol, token) for token in tokens for symbol in _symbols(token)]
    run = _GRAMMAR.recognize(start, [symbol for symbol, _ in symbols])
    if run.furthest == len(symbols) and not run.is_complete:
        raise BindError("Syntax error: the text ends too soon.", tokens[-1].start)
    if not run.is_complete:
        symbol, token = symbols[run.furthest]
        hint = " If it is a name, put it in double quotes." if symbol in RESERVED else ""
        raise BindError(f"Syntax error: {token.text!r} is not supported here.{hint}", token.start)
    opened = Counter(id(symbols[first][1]) for first, _ in run.spans)
    closed = Counter(id(symbols[end - 1][1]) for _, end in run.spans)
    result = []
    for token in tokens:
        result += [_token_at(token, TokenType.L_PAREN, "(") for _ in range(opened[id(token)])]
        result.append(token)
        result += [_token_at(token, TokenType.R_PAREN, ")") for _ in range(closed[id(token)])]
    return result


def _symbols(token: Token) -> list[str]:
    """One token may hold several keywords, as in ORDER BY."""
    if token.token_type == TokenType.NUMBER:
        return [_NUMBER]
    if token.token_type in _STRINGS:
        return [_NUMERIC_STRING if _NUMERIC.fullmatch(token.text) else _STRING]
    if token.token_type == TokenType.IDENTIFIER:
        return [_QUOTED_NAME]
    return token.text.upper().split() if token.text.isascii() else [token.text]


def _token_at(token: Token, kind: TokenType, text: str) -> Token:
    return Token(kind, text, token.line, token.col, token.start, token.end)

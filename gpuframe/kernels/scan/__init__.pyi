from . import arrays, coded, lookback, operators, reproducible

from . import arrays, lookback, operators, reproducible

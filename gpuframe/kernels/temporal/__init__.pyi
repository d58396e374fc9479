from . import calendar, formatting, zones

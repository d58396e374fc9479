"""Calendars, time zones and time formats."""

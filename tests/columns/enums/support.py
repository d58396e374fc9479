"""A frame with two Enums whose orders differ from each other's and from their spelling."""

LEVELS = ["debug", "in;fo", "wärn", "error", "unused"]
OTHERS = ["error", "debug", "extra"]


def log(lib):
    data = {
        "level": ["wärn", "debug", None, "in;fo", "error", "debug"],
        "other": ["error", "extra", "debug", "debug", None, "debug"],
        "text": ["debug", "debug", "error", "unused", None, "wärn"],
        "free": ["x", "debug", "error", "a", "error", "b"],
        "n": [0, 1, 2, 1, 0, 2],
    }
    enums = {"level": lib.Enum(LEVELS), "other": lib.Enum(OTHERS)}
    return lib.DataFrame(data, schema_overrides=enums)

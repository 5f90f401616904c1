"""The values that options take. The command's help reads them, so nothing heavy is imported here."""

from collections.abc import Collection
from numbers import Integral, Real

from respvirus.io import InputError, suggest

METHODS = ("iterated", "paper", "hill-climbing", "fixed")
SCORES = ("bic", "aic", "log-likelihood")
NODES = ("auto", "table", "logit")
TYPES = ("categorical", "continuous", "positive", "count")
TRENDS = ("auto", "linear", "none")
LINE_SEARCHES = ("weak", "strong")


def choose(option: str, name: object, known: Collection[str]) -> str:
    """The known name that `name` spells, whatever its letter case, hyphens and underscores."""
    if isinstance(name, str) and name in known:
        return name
    letters = "".join(filter(str.isalnum, str(name).casefold()))
    for choice in known:
        if choice.replace("-", "") == letters:
            return choice
    raise InputError(f"Unknown {option} '{name}'. {suggest(str(name), known)}")


def whole_number(option: str, value: object, low: int, high: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    span = f"{low:,} or more" if high is None else f"from {low:,} to {high:,}"
    raise InputError(f"`{option}` must be a whole number, {span}, not {value!r}.")


def real_number(option: str, value: object, low: float, high: float) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high:
        return float(value)
    raise InputError(f"`{option}` must be a number from {low:g} to {high:g}, not {value!r}.")

"""What all user-written definitions share: TOML files, checked keys, and one clear message for a fault."""

import inspect
import math
import os
import re
import tomllib
import traceback
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from respvirus.compute.fingerprint import is_users_module
from respvirus.config.ages import AGES, index_by_class
from respvirus.io import InputError, suggest
from respvirus.io.inputs import note_input

MAX_TOML_MB = 10
NUMBER_TYPES: Any = float, Real  # the first is much the quicker to test

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Chance = Annotated[Number, Field(ge=0, le=1)]
Whole = Annotated[int, Field(strict=True, ge=0)]
Count = Annotated[int, Field(strict=True, ge=1)]
Age = Annotated[Whole, Field(le=AGES)]

if TYPE_CHECKING:

    class Converted[Held, Given]:
        """A field that holds one type, and whose validation also accepts another, as a date accepts text."""

        def __get__(self, instance: object, owner: type) -> Held: ...

        def __set__(self, instance: object, value: Held | Given) -> None: ...

else:

    class Converted:
        """To pydantic, `Converted[Held, Given]` is just `Held`."""

        def __class_getitem__(cls, types: tuple[Any, Any]) -> Any:
            return types[0]


def located(name: str | Path, folder: Path = Path()) -> Path:
    """A file as a user names it: from `folder`, or with ~ from their home."""
    return folder / os.path.expanduser(name)  # noqa: PTH111  (pathlib's raises on a name like ~$ages.xlsx)


def read_toml(path: Path, *, may_be_empty: bool = False) -> dict[str, Any]:
    note_input(path)
    try:
        with path.open("rb") as file:
            data = file.read((limit := MAX_TOML_MB * 10**6) + 1)
        values = (
            tomllib.loads(re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))) if len(data) <= limit else None
        )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    if values is None:
        raise InputError(f"{path} is over the limit of {MAX_TOML_MB} MB. Move its tables to CSV files.")
    if not (values or may_be_empty):
        raise InputError(f"{path} is empty. Fill it in, or leave it out.")
    return values


def spelled(name: str, known: Iterable[str], what: str) -> str:
    """The known name that `name` means, whatever its letter case."""
    choices = list(known)
    for choice in choices:
        if choice.casefold() == str(name).strip().casefold():
            return choice
    raise ValueError(f"unknown {what} '{name}'. {suggest(str(name), choices)}")


def checked(value: Any, *, low: float = 0, high: float = math.inf) -> float:
    if not (isinstance(value, NUMBER_TYPES) and low <= value <= high and math.isfinite(value)):
        bounds = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise ValueError(f"{value!r} is not allowed: it should be a number {bounds}.")
    return float(value)


def by_age(values: Any) -> Any:
    """For a table by age ranges, which may leave gaps but not overlap, or one value for all ages."""
    if not isinstance(values, Mapping):
        return {"0+": values}
    if not values:
        raise ValueError('give a number, or one for each age range, such as { "65+" = 0.1 }.')
    index_by_class(map(str, values), gaps=True)
    return values


def respelled[T](values: Mapping[str, T], known: Iterable[str], what: str) -> dict[str, T]:
    choices = list(known)
    result = {spelled(key, choices, what): value for key, value in values.items()}
    if len(result) < len(values):
        raise ValueError(f"a {what} is given twice among {', '.join(values)}. Keep one.")
    return result


def in_words(value: Any, *, inner: bool = False) -> str:
    """A resolved input on one line, much as TOML has it. A long list shows only its length."""
    if isinstance(value, Mapping):
        text = ", ".join(f"{key} = {in_words(entry, inner=True)}" for key, entry in value.items())
        return f"{{{text}}}" if inner or not text else text
    if isinstance(value, list | tuple):
        if len(value) > 12:
            return f"{len(value):,} values"
        return f"[{', '.join(in_words(entry, inner=True) for entry in value)}]"
    return "none" if value is None else str(float(f"{value:.12g}") if isinstance(value, float) else value)


class blaming:
    """Turn a fault found inside into an `InputError` that starts with its file and key.

    An error in a user's own code is a bug to trace and not bad input, so it keeps its type and traceback.
    It is a class since each simulated day enters it many times, and a generator is slower to enter.
    """

    def __init__(self, *places: object) -> None:
        self._places = places

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None or not isinstance(error, ValueError | OverflowError):
            return
        prefix = "".join(f"{place}: " for place in self._places if place)
        if isinstance(error, ValidationError):
            raise InputError(prefix + _describe(error)) from None
        if not isinstance(error, InputError) and _passed_through_users_code(error):
            error.add_note(f"In {prefix.removesuffix(': ') or 'your own code'}")
            return
        too_large = "a number is too large to compute with. Correct it."
        raise InputError(prefix + (str(error) if isinstance(error, ValueError) else too_large)) from None


def _passed_through_users_code(error: Exception) -> bool:
    modules = (frame.f_globals for frame, _ in traceback.walk_tb(error.__traceback__))
    inside = list(modules)[1:]  # after the function that entered `blaming`
    return any(is_users_module(own.get("__name__", ""), own.get("__file__")) for own in inside)


def _describe(error: ValidationError) -> str:
    fault = error.errors()[0]
    key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        message = "is missing. Add it."
    else:
        rule = fault["msg"].replace("Input should", "it should")
        # In TOML's words, not Python's.
        rule = re.sub(r"valid dictionary.*", "table of keys", rule.replace("valid tuple", "list"))
        rule = re.sub(r"Tuple (.*) after validation", r"the list \1", rule)
        message = f"{fault['input']!r:.60} is not allowed: {rule}."
    return f"{key}: {message}" if key else message


class Definition(BaseModel):
    """An immutable, checked table of a TOML file."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    mergeable: ClassVar[bool] = True  # whether a change may name only some of its keys

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """List the described keys in the docstring, so that `help`, the manual and the page's forms agree."""
        keys = [f"    {key}: {own.description}." for key, own in cls.model_fields.items() if own.description]
        if cls.__doc__ and keys:
            cls.__doc__ = "\n".join([inspect.cleandoc(cls.__doc__), "", "Args:", *keys])

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        return respelled(values, cls.model_fields, "key") if isinstance(values, Mapping) else values

    def __init__(self, /, **values: Any) -> None:
        with blaming(type(self).__name__):
            super().__init__(**values)

    # Without this mark pydantic would build nested tables through __init__, and lose their place.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    def replace(self, **changes: Any) -> Self:
        """A copy with `changes` to its keys. Nested tables need name only the keys that change."""
        with blaming():
            return self.model_validate(merged(self, changes))


def read_definition[T: Definition](kind: type[T], source: Any, folder: Path) -> tuple[T, Path | None]:
    """From a TOML file, which is returned too, or from that file's keys."""
    path = located(source, folder) if isinstance(source, str | Path) else None
    values = read_toml(path) if path else source
    with blaming(path):
        return kind.model_validate(values), path


def merged(old: Any, new: Any) -> Any:
    """`new` laid over `old`. Tables of keys merge; data, such as values by age, is replaced whole."""
    if not isinstance(new, Mapping) or "type" in new:
        return new
    parts = list(old.values()) if isinstance(old, dict) else [old]  # the city's settings are such a dict
    if not (parts and all(isinstance(part, Definition) and part.mergeable for part in parts)):
        return new
    entries = dict(old)
    spelling = {key.casefold(): key for key in entries}
    for key, value in new.items():
        known = spelling.pop(key.casefold(), key)
        entries[known] = merged(entries.get(known), value)
    return entries

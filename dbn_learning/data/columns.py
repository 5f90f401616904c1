"""A column of a table: which type of variable it shows, and its values as that variable's."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise
from numbers import Integral, Real

import numpy as np
import pandas as pd

from dbn_learning.data.variables import MAX_STATES, MISSING, State, Variable
from respvirus.io import InputError, suggest
from respvirus.io.tables import CellError, Column, Notation, Number, label_key

type Bins = int | Sequence[float]

MAX_NUMBERS = 20
"""A numeric column with more values than this is a measurement or a count."""

FEW_NUMBERS = 5
"""Beside such a column, numbers with no more values than this still stay states."""

LARGEST = 1e100
"""Numbers are squared and cubed, which must not overflow."""

# "none" is not among these: it is a common state.
_NO_VALUE = frozenset(["", "?", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "null"])
_NUMBER_LIKE = re.compile(r"[+-]?[\d\s.,]+([eE][+-]?\d+)?")
_FORMULA_ERROR = re.compile(r"#[^\W\d][\w/]*[!?]|#{3,}|Err:\d{3}")


def parse_texts(kind: Column, texts: list[str], notation: Notation) -> np.ndarray:
    """What the table reader would make of each of `texts`."""
    distinct = Counter(texts)
    if len(distinct) == len(texts):
        return kind.parse(distinct, notation)
    return kind.parse(distinct, notation)[pd.factorize(np.array(texts, object))[0]]


def _key(value: object) -> str:
    """What the spellings of one state have in common."""
    return " ".join(map(label_key, str(value).split())).removesuffix(".")


def _plain(number: float) -> State:
    return int(number) if number.is_integer() else number


@dataclass(frozen=True)
class Values:
    """A column as its distinct values, and each row's index among them or MISSING."""

    name: str
    indices: np.ndarray
    found: np.ndarray | list[str]
    """The distinct values: numbers, or else texts."""
    ordered: bool
    """Whether `found` is in the user's own order."""
    locate: Callable[[int], str]
    """Names the file and the row, given a position in the column."""
    complaint: CellError | None = None
    """Why the values are not numbers."""

    @classmethod
    def read(cls, name: str, column: pd.Series, notation: Notation, file: str = "") -> "Values":
        def locate(position: int) -> str:
            row = f"{file}, row" if file else "Row"
            return f"{row} {column.index[position]}, column '{name}'"

        ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.dtype.ordered)
        indices, found = (
            (column.array.codes, column.cat.categories) if ordered else pd.factorize(column.array)
        )
        if found.dtype.kind in "iuf" or all(isinstance(v, Real) and not isinstance(v, bool) for v in found):
            values = cls(name, indices, np.asarray(found, float), ordered, locate)
            values._refuse(np.isinf(values.found), "is an infinite value. Correct it, or leave it blank.")
            return values
        texts, number, complaint = [str(value).strip() for value in found.tolist()], Number(), None
        present = [not number.is_missing(text) and text != "?" for text in texts]
        distinct: np.ndarray | list[str]
        try:
            if not any(present) and "none" in map(_key, texts):
                raise CellError("none", "is not a number.")
            distinct = parse_texts(number, list(compress(texts, present)), notation)
        except CellError as error:
            complaint, dashes = error, [] if "+" in texts else ["-", "--"]
            present = [_key(text) not in _NO_VALUE and text not in dashes for text in texts]
            distinct = list(compress(texts, present))
        renumbered = np.append(np.where(present, np.cumsum(present) - 1, MISSING), MISSING)
        values = cls(name, renumbered[indices], distinct, ordered, locate, complaint)
        if complaint:
            failed = [bool(_FORMULA_ERROR.fullmatch(text)) for text in distinct]
            values._refuse(failed, "is a spreadsheet's error. Correct it, or leave it blank.")
        return values

    @cached_property
    def distinct(self) -> Sequence[State]:
        """The distinct values as states."""
        return self.found if isinstance(self.found, list) else list(map(_plain, self.found.tolist()))

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each row's number, or NaN."""
        self._require_numbers()
        return np.append(self.found, np.nan)[self.indices]

    @cached_property
    def size(self) -> int:
        """How many different values there are, whatever their spelling."""
        return len(set(map(_key, self.found)) if self.complaint else np.unique(self.found))

    @property
    def too_many(self) -> bool:
        """Whether there are too many values for them to be states."""
        most = MAX_STATES if self.complaint or self.ordered else MAX_NUMBERS
        rows = int(np.count_nonzero(self.indices != MISSING))
        return self.size > most or (not self.ordered and self.size > max(10, rows / 2))

    @property
    def whole(self) -> bool:
        """Whether the values are numbers that a count could take."""
        return not self.complaint and not (np.asarray(self.found) % 1).any() and np.min(self.found) >= 0

    @property
    def quantity(self) -> bool:
        """Whether numbers that could be states look like amounts. Codes, as of months, are evenly used."""
        if self.complaint or self.ordered or self.size <= FEW_NUMBERS:
            return False
        rows = np.unique(self.numbers[self.indices != MISSING], return_counts=True)[1]
        return not self.whole or bool(rows.min() < rows.mean() / 4)

    def categorical(self, bins: Bins | None, driver: bool) -> Variable:
        """The variable whose states are this column's values, or their `bins`."""
        if bins is not None:
            edges = self._edges(bins)
            shown = [str(_plain(edge)) for edge in edges]
            middle = [f"{low} to {high}" for low, high in pairwise(shown)]
            return Variable(self.name, (f"up to {shown[0]}", *middle, f"over {shown[-1]}"), edges, driver)
        if self.complaint:
            self._refuse_too_many_texts()
            return Variable(self.name, self._spellings(), None, driver)
        if self.size > MAX_STATES:
            raise InputError(
                f"The column '{self.name}' has {self.size:,} different values, and a categorical variable "
                f"may have {MAX_STATES}. Give it `bins`, or another type."
            )
        states = dict.fromkeys(self.distinct if self.ordered else sorted(self.distinct, key=float))
        return Variable(self.name, tuple(states), None, driver)

    def encode(self, variable: Variable, *, floats: bool) -> np.ndarray:
        """Each row's value of `variable`, as int8 or as `floats`."""
        if variable.numeric:
            self.check(variable.type)
            return self.numbers
        if variable.edges is not None and not self.complaint:
            states = np.searchsorted(variable.edges, self.found).tolist()
        else:
            known = {_key(state): index for index, state in enumerate(variable.states)}
            known |= {str(_plain(float(key))): index for key, index in known.items() if key.isdecimal()}
            exact = {state: index for index, state in enumerate(variable.states)}
            states = [exact.get(value, known.get(_key(value), MISSING)) for value in self.distinct]
        if MISSING in states:
            if variable.edges is not None or not isinstance(variable.states[0], str):
                self._require_numbers()
            unknown = states.index(MISSING)
            value = str(self.distinct[unknown])
            raise InputError(
                f"{self._first_row(unknown)}: the model has no state '{value}'. "
                + suggest(value, map(str, variable.states))
            )
        return (np.array([*states, np.nan]) if floats else np.array([*states, MISSING], np.int8))[
            self.indices
        ]

    def check(self, numeric_type: str) -> None:
        """Refuse the first value that a variable of this type cannot take."""
        self._require_numbers()
        found = np.asarray(self.found)
        self._refuse(abs(found) > LARGEST, "is too large to compute with. Correct it, or change its unit.")
        cure = "Correct it, or learn the column as `continuous` in `types`."
        if numeric_type != "continuous":
            self._refuse(found < 0, f"is negative, and the column's type is {numeric_type}. {cure}")
        if numeric_type == "count":
            self._refuse(found % 1 != 0, f"is no whole number, and the column's type is count. {cure}")

    def _first_row(self, index: int) -> str:
        return self.locate(int((self.indices == index).argmax()))

    def _refuse(self, wrong: np.ndarray | list[bool], reason: str) -> None:
        if np.any(wrong):
            index = int(np.argmax(wrong))
            raise InputError(f"{self._first_row(index)}: '{str(self.distinct[index])[:80]}' {reason}")

    def _require_numbers(self) -> None:
        if self.complaint:
            culprit = _key(self.complaint.value)
            self._refuse([_key(text) == culprit for text in self.found], self.complaint.reason)
            raise InputError(f"Column '{self.name}': '{self.complaint.value[:80]}' {self.complaint.reason}")

    def _edges(self, bins: Bins) -> tuple[float, ...]:
        self._require_numbers()
        if isinstance(bins, Integral) and 2 <= int(bins) <= MAX_STATES:
            return self._quantiles(int(bins))
        edges = np.atleast_1d(pd.to_numeric(bins, errors="coerce")).astype(float)
        rising = np.isfinite(edges).all() and (np.diff(edges) > 0).all()
        if np.ndim(bins) != 1 or not rising or not 0 < len(edges) < MAX_STATES:
            raise InputError(
                f"The bins of '{self.name}' must be a number from 2 to {MAX_STATES} or a rising list of "
                f"edges, not {bins!r}."
            )
        return tuple(edges.tolist())

    def _quantiles(self, bins: int) -> tuple[float, ...]:
        """Edges that share out the rows as evenly as ties allow, as among weeks with no cases."""
        rest = np.sort(self.numbers[self.indices != MISSING])
        edges: list[float] = []
        while len(edges) < bins - 1 and rest[0] < rest[-1]:
            share = -(-len(rest) // (bins - len(edges)))
            edges.append(float(rest[min(share, np.searchsorted(rest, rest[-1])) - 1]))
            rest = rest[rest > edges[-1]]
        return tuple(edges) or (float(rest[0]),)

    def _refuse_too_many_texts(self) -> None:
        if not self.too_many:
            return
        if np.mean([bool(_NUMBER_LIKE.fullmatch(text)) for text in self.found]) > 0.5:
            self._require_numbers()
        raise InputError(
            f"The column '{self.name}' has {self.size:,} different values in "
            f"{np.count_nonzero(self.indices != MISSING):,} rows, like an identifier. "
            "Name it in `ignore`, or merge its values into fewer states."
        )

    def _spellings(self) -> tuple[State, ...]:
        """The commonest spelling of each state."""
        rows = np.bincount(self.indices + 1, minlength=len(self.distinct) + 1)[1:]
        spellings: dict[str, State] = {}
        for _, text in sorted(zip((-rows).tolist(), self.distinct, strict=True)):
            key = _key(text)
            # Short codes may differ by case alone, as the genotypes AA, Aa and aa do.
            if spellings.setdefault(key, text) != text and len(key) <= 2 and key != "no":
                raise InputError(
                    f"Column '{self.name}': '{spellings[key]}' and '{text}' differ only in letter case "
                    "or a full stop. Spell them alike if they are one state, and rename one if they are two."
                )
        keys = dict.fromkeys(map(_key, self.distinct)) if self.ordered else sorted(spellings)
        return tuple(spellings[key] for key in keys)

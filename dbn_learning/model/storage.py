"""The saved model: JSON that names everything, so that it does not depend on this code's layout.

Version 2 adds numeric variables, regression nodes and the calendar. A model with none of them is still
written as version 1.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict
from graphlib import CycleError
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from dbn_learning.choices import TYPES
from dbn_learning.data.timeline import Step
from dbn_learning.data.variables import MAX_STATES, Variable
from dbn_learning.model.calendar import Calendar
from dbn_learning.model.nodes import LogitNode, Network, Node, TableNode, parents_first
from dbn_learning.model.regressions import Effect, RegressionNode, node_class
from respvirus.io import InputError

FORMAT, VERSIONS = "respvirus-dbn", (1, 2)

type Parts = tuple[tuple[Variable, ...], tuple[Network, ...], Step, Calendar]


def write_model(
    path: Path, variables: Sequence[Variable], networks: Sequence[Network], step: Step, calendar: Calendar
) -> None:
    """Write a model's parts as JSON."""

    def describe_variable(variable: Variable) -> dict[str, Any]:
        entry = {key: getattr(variable, key) for key in ("name", "states", "edges", "driver")}
        if not variable.numeric:
            return entry
        offset = None if variable.offset is None else variables[variable.offset].name
        return entry | {"type": variable.type, "offset": offset, "shift": variable.shift}

    def describe_node(variable: Variable, node: Node) -> dict[str, Any]:
        ends = [divmod(column, len(variables)) for column in node.parents]
        parents = [{"variable": variables[v].name, "lag": lag} for lag, v in ends]
        entry: dict[str, Any] = {"variable": variable.name, "parents": parents, "kind": node.kind}
        if isinstance(node, TableNode):
            return entry | {"probabilities": node.table}
        if isinstance(node, LogitNode):
            return entry | {"intercept": node.intercept, "effects": node.effects}
        assert isinstance(node, RegressionNode)
        effects = [{"coefficients": effect.coefficients, "knots": effect.knots} for effect in node.effects]
        numbers = {"intercept": node.intercept, "calendar": node.seasonal, "spread": node.spread}
        return entry | numbers | {"effects": effects}

    *initial, transition = (list(map(describe_node, variables, network)) for network in networks)
    regressions = any(isinstance(node, RegressionNode) for network in networks for node in network)
    record = {
        "format": FORMAT,
        "format_version": 2 if regressions else 1,
        "step": asdict(step),
        **({"calendar": asdict(calendar)} if regressions else {}),
        "variables": list(map(describe_variable, variables)),
        "initial": initial,
        "transition": transition,
    }
    text = json.dumps(record, ensure_ascii=False, allow_nan=False, default=np.ndarray.tolist)
    path.write_text(text + "\n", encoding="utf-8")


def read_model(path: Path) -> Parts:
    """The parts of a saved model. Whatever is wrong with the file raises InputError."""
    try:
        text = path.read_bytes()
        record = json.loads(text)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        cause = f"is not JSON: {error}" if text.strip() else "is empty"
        raise InputError(f"{path} is not a saved network, since it {cause}. Learn it again.") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved network, such as the model.json that `dbn learn` writes.")
    version = record.get("format_version")
    if isinstance(version, int) and version > VERSIONS[-1]:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {VERSIONS[-1]}. "
            "Upgrade respvirus."
        )
    try:
        _require(version in VERSIONS, "it has no valid `format_version`")
        return _parts(record)
    except KeyError as error:
        cause = f"{error} is missing or unknown"
    except CycleError:
        cause = "the arcs within one slice form a cycle"
    except _Damage as error:
        cause = str(error)
    except (TypeError, ValueError, OverflowError, AttributeError) as error:
        cause = f"an entry has the wrong form ({error})"
    raise InputError(f"{path} is damaged: {cause}. Restore it from a copy, or learn it again.")


class _Damage(Exception):
    """What is wrong with a file, as the end of a sentence."""


def _require(condition: Any, complaint: str) -> None:
    if not condition:
        raise _Damage(complaint)


def _numbers(values: Any, owner: str, *shape: int) -> np.ndarray:
    array = np.array(values)
    valid = array.dtype.kind in "if" and np.isfinite(array).all()
    _require(
        valid and (array.shape == shape or not array.size + shape[0]), f"the numbers of {owner} do not fit it"
    )
    return array.astype(float).reshape(shape)


def _parts(record: dict[str, Any]) -> Parts:
    names = [entry["name"] for entry in record["variables"]]
    _require(names and all(isinstance(name, str) for name in names), "it lacks variables with names")
    numbers = {name: number for number, name in enumerate(names)}
    _require(len(numbers) == len(names), "two variables share a name")
    variables = tuple(_variable(entry, numbers) for entry in record["variables"])
    for variable in variables:
        valid = variable.offset is None or variables[variable.offset].type in ("count", "positive")
        _require(valid, f"the offset of '{variable.name}' is not valid")
    calendar = _calendar(record["calendar"]) if record["format_version"] == 2 else Calendar()
    _require(record["initial"], "it has no initial network")
    networks = []
    for lags, entries in enumerate([*record["initial"], record["transition"]]):
        by_name = {entry["variable"]: entry for entry in entries}
        _require(len(entries) == len(variables), "a network does not have one node for each variable")
        networks.append([_node(by_name[name], variables, numbers, lags, calendar) for name in names])
        parents_first(networks[-1])
    step = Step(float(record["step"]["size"]), record["step"]["unit"])
    _require(0 < step.size <= 1e15 and step.unit in ("number", "day", "month"), "its step is not valid")
    return variables, tuple(networks), step, calendar


def _calendar(entry: dict[str, Any]) -> Calendar:
    origin, span = _numbers([entry["origin"], entry["span"]], "the calendar", 2).tolist()
    seasons = tuple((float(period), harmonics) for period, harmonics in entry["seasons"])
    counts = [entry["trend"], *(harmonics for _, harmonics in seasons)]
    valid = all(type(n) is int and 0 <= n <= 100 for n in counts) and all(0 < p < np.inf for p, _ in seasons)
    _require(valid and span > 0, "its calendar is not valid")
    return Calendar(origin, span, entry["trend"], seasons)


def _variable(entry: dict[str, Any], numbers: dict[str, int]) -> Variable:
    name, states, edges, kind = entry["name"], entry["states"], entry["edges"], entry.get("type", TYPES[0])
    _require(kind in TYPES and isinstance(entry["driver"], bool), f"the type of '{name}' is not valid")
    if kind != "categorical":
        offset = None if entry["offset"] is None else numbers[entry["offset"]]
        shift = _numbers([entry["shift"]], f"'{name}'", 1).item()
        valid = shift > 0 if kind == "positive" or offset is not None else shift == 0
        _require(
            valid and (offset is None or kind == "count"), f"the shift or offset of '{name}' is not valid"
        )
        return Variable(name, (), None, entry["driver"], kind, offset, shift)
    valid = isinstance(states, list) and all(isinstance(state, str) or isfinite(state) for state in states)
    _require(
        valid and 0 < len(set(states)) == len(states) <= MAX_STATES, f"the states of '{name}' are not valid"
    )
    if edges is not None:
        edges = tuple(_numbers(edges, f"'{name}'", len(states) - 1).tolist())
        _require((np.diff(edges) > 0).all(), f"'{name}' has wrong edges")
    return Variable(name, tuple(states), edges, entry["driver"])


def _node(
    entry: dict[str, Any],
    variables: Sequence[Variable],
    numbers: dict[str, int],
    lags: int,
    calendar: Calendar,
) -> Node:
    variable, name = variables[numbers[entry["variable"]]], f"'{entry['variable']}'"
    pairs = [(parent["lag"], numbers[parent["variable"]]) for parent in entry["parents"]]
    in_reach = all(type(lag) is int and 0 <= lag <= lags for lag, _ in pairs)
    _require(in_reach and len(set(pairs)) == len(pairs), f"the parents of {name} are not valid")
    parents, members = tuple(lag * len(variables) + v for lag, v in pairs), [variables[v] for _, v in pairs]
    sizes, size = [len(member.states) for member in members], len(variable.states) or 1
    _require(entry["kind"] == "table" or len(entry["effects"]) == len(pairs), f"{name} lacks an effect")
    if entry["kind"] == (regression := node_class(variable)).kind:
        effects = tuple(
            _effect(e, member, name, size) for e, member in zip(entry["effects"], members, strict=True)
        )
        seasonal = _numbers(entry["calendar"], name, len(calendar) if entry["calendar"] else 0, size)
        spread, intercept = (
            _numbers([entry["spread"]], name, 1).item(),
            _numbers(entry["intercept"], name, size),
        )
        _require(spread > 0 or not variable.numeric, f"the spread of {name} is not above 0")
        return regression(parents, variable, len(variables), intercept, seasonal, effects, spread)
    categorical = not variable.numeric and all(sizes)
    _require(categorical and entry["kind"] in ("table", "logit"), f"the kind of {name} does not suit it")
    if entry["kind"] == "logit":
        terms = tuple(_numbers(e, name, n, size) for e, n in zip(entry["effects"], sizes, strict=True))
        return LogitNode(parents, _numbers(entry["intercept"], name, size), terms)
    table = _numbers(entry["probabilities"], name, *sizes, size)
    _require(table.min() >= 0 and np.allclose(table.sum(-1), 1), f"a row of {name} does not sum to 1")
    return TableNode(parents, table)


def _effect(entry: dict[str, Any], parent: Variable, owner: str, size: int) -> Effect:
    if entry["knots"] is None:
        return Effect(parent, _numbers(entry["coefficients"], owner, len(parent.states) or 1, size))
    knots = _numbers(entry["knots"], owner, len(entry["knots"]))
    rising = len(knots) > 4 and (np.diff(knots) >= 0).all() and (np.diff(knots[1:-1]) > 0).all()
    _require(parent.numeric and rising, f"the knots of {owner} are not valid")
    return Effect(parent, _numbers(entry["coefficients"], owner, len(knots) - 3, size), knots)

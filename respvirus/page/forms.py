"""Controls for any introduction or intervention, made from the JSON schema of its pydantic fields."""

import datetime as dt
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import solara
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from respvirus.city import COMMUNITY, HOME
from respvirus.interventions.triggers import OBSERVABLE
from respvirus.io import InputError
from respvirus.page.fields import Adder, Button, Field, hint, number
from respvirus.reports import words
from respvirus.scenario import Scenario

type Schema = dict[str, Any]
type Setter = Callable[[Any], None]  # None removes the value


_LABELS = {"people": "People infected", "per_day": "More exposed each day"}


class _Lenient(GenerateJsonSchema):
    """A user's own intervention may have settings that JSON cannot describe."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}


@cache
def schema_of(cls: type[BaseModel]) -> Schema:
    """The class's JSON schema, with its references written out."""
    whole = cls.model_json_schema(schema_generator=_Lenient, by_alias=False)

    def written_out(part: Any, within: tuple[str, ...] = ()) -> Any:
        if isinstance(part, list):
            return [written_out(item, within) for item in part]
        if not isinstance(part, dict):
            return part
        if name := part.get("$ref", "").rpartition("/")[2]:
            return {} if name in within else written_out(whole["$defs"][name], (*within, name))
        return {key: written_out(value, within) for key, value in part.items() if key != "$defs"}

    return written_out(whole)


def example(name: str, schema: Schema, scenario: Scenario) -> Any:
    """A value to start editing from, for a setting that has no default."""
    schema = _branch(schema, None)
    if choices := _choices(name, schema, scenario):
        return next(choice for choice in ("school", "cases", *choices) if choice in choices)
    if "properties" in schema:
        return {key: example(key, schema["properties"][key], scenario) for key in schema.get("required", ())}
    if schema.get("type") == "object":
        key = "0+" if "age" in name else scenario.viruses[0].name
        return {key: example("", _rows(schema), scenario)}
    if schema.get("format") == "date":
        return scenario.city.start
    if schema.get("type") in ("number", "integer"):
        return (
            0.5 if _is_chance(schema) else min(max(1, schema.get("minimum", 1)), schema.get("maximum", 1e9))
        )
    return {"boolean": True, "array": []}.get(schema.get("type", ""), "0+")


def form(
    schema: Schema, values: Mapping[str, Any], set_one: Callable[[str, Any], None], scenario: Scenario
) -> None:
    """A control for each property of `schema`, with those that say when it is in force last."""
    with solara.Div(classes=["fields"]):
        for name in sorted(schema["properties"], key=lambda name: name in ("start", "end", "trigger")):
            own = schema["properties"][name]
            value = values.get(name, own.get("default"))
            _control(
                name,
                _LABELS.get(name, words.title(name)),
                own,
                value,
                partial(set_one, name),
                scenario,
            )


def _control(
    name: str, label: str, schema: Schema, value: Any, set_value: Setter, scenario: Scenario
) -> None:
    optional, about = {"type": "null"} in schema.get("anyOf", ()), schema.get("description", "")
    about = about.partition(": {")[0]  # an example in TOML is no help here
    schema = _branch(schema, value)
    kind = "date" if schema.get("format") == "date" else schema.get("type")

    def submit(text: str) -> None:
        if not text.strip() and optional:
            return set_value(None)
        set_value(_parsed(text, schema))

    if _needs_a_file(schema):
        if value or not optional:
            hint(f"{label} can be changed only in the scenario file.")
    elif kind == "object" and optional and value is None:
        Button(f"Add {label.lower()}", lambda: set_value(example(name, schema, scenario)))
    elif kind == "object":
        with solara.v.Html(tag="fieldset"):
            solara.v.Html(tag="legend", children=[label])
            table = dict(value or {})
            if about:
                hint(about)
            if "properties" in schema:
                form(schema, table, lambda key, new: set_value(_with(table, key, new)), scenario)
            else:
                _table(name, _rows(schema), table, set_value, scenario, about.lower())
            if optional:
                Button(f"Remove {label.lower()}", lambda: set_value(None))
    else:
        if choices := _choices(name, schema, scenario):
            choices = ({"": "Any"} if optional else {}) | choices
            value = next((choice for choice in choices if choice.casefold() == str(value).casefold()), value)
        if kind == "array":
            value, about = ", ".join(map(str, value or ())), about or "Separated by commas"
        shape = {"date": "date", "boolean": "checkbox"}.get(str(kind), "text")
        span = (0, 1, 0.01) if _is_chance(schema) else None
        Field(label, value, submit, name, shape, choices, span, about).key(f"{name} {label}")


def _table(
    name: str, rows: Schema, table: dict[str, Any], set_table: Setter, scenario: Scenario, about: str
) -> None:
    """A row for each virus, age range or other name."""
    viruses = {virus.name: words.virus_name(virus.name) for virus in scenario.viruses}
    by_day = bool(table) and all(key.removeprefix("-").isdecimal() for key in table) and "day" in about
    by_age = bool(table) and all(key[:1].isdecimal() for key in table)
    keys, one = ("Day", "a day") if by_day else ("Ages", "ages, like 65+") if by_age else ("Name", "a name")
    by_virus = "by virus" in about or any(virus.casefold() in map(str.casefold, table) for virus in viruses)

    def rename(old: str, new: str) -> None:
        if new.strip() in table.keys() - {old}:
            raise InputError(f"{new} is there already.")
        set_table({new.strip() if key == old else key: value for key, value in table.items()})

    def add(key: str) -> None:
        if key.strip() in table:
            raise InputError(f"{key} is there already.")
        set_table(table | {key.strip(): next(reversed(table.values()), None) or example("", rows, scenario)})

    def row(key: str) -> None:
        label = words.virus_name(key) if by_virus else words.title(name)
        if not by_virus:
            Field(keys, key, lambda new: rename(key, new), name)
        _control(key, label, rows, table[key], lambda new: set_table(_with(table, key, new)), scenario)
        if len(table) > 1:
            Button("Remove", lambda: set_table(_with(table, key, None)), f"Remove {words.virus_name(key)}")

    for position, key in enumerate(table):
        with solara.Div(classes=["row-of-table"]).key(f"{name} {position} of {len(table)}"):
            row(key)
    others = {
        virus: spelt for virus, spelt in viruses.items() if virus.casefold() not in map(str.casefold, table)
    }
    if others or not by_virus:
        Adder("Add a virus" if by_virus else f"Add {one}", others if by_virus else {}, add, len(table))


def _with(table: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    return {name: own for name, own in {**table, key: value}.items() if own is not None}


def _rows(schema: Schema) -> Schema:
    return rows if isinstance(rows := schema.get("additionalProperties"), dict) else {}


def _branch(schema: Schema, value: Any) -> Schema:
    """Of a union, the member that suits the value: a table for a table, and otherwise the first plain one."""
    members = [member for member in schema.get("anyOf", [schema]) if member.get("type") != "null"]
    return max(members, key=lambda member: (member.get("type") == "object") == isinstance(value, Mapping))


def _needs_a_file(schema: Schema) -> bool:
    """Whether it has no type, or is a list of tables, or a table of columns."""
    if columns := schema.get("properties"):
        return all(column.get("type") == "array" for column in columns.values())
    if schema.get("type") == "array":
        return schema.get("items", {}).get("type") in (None, "object", "array")
    return "type" not in schema


def _is_chance(schema: Schema) -> bool:
    return schema.get("type") == "number" and (schema.get("minimum"), schema.get("maximum")) == (0, 1)


def _choices(name: str, schema: Schema, scenario: Scenario) -> dict[str, str]:
    if "enum" in schema:
        return {str(choice): words.title(str(choice)) for choice in schema["enum"]}
    if schema.get("type") == "string" and name == "measure":
        return {measure: words.title(measure) for measure in OBSERVABLE}
    if schema.get("type") == "string" and name == "virus":
        return {virus.name: words.virus_name(virus.name) for virus in scenario.viruses}
    if schema.get("type") == "string" and name == "setting":
        community = [COMMUNITY] if scenario.parameters.has_community else []
        return {setting: words.title(setting) for setting in (*scenario.city.settings, *community, HOME)}
    return {}


def _parsed(text: str, schema: Schema) -> Any:
    match schema.get("format") or schema.get("type"):
        case "number" | "integer" as kind:
            return number(text, whole=kind == "integer")
        case "boolean":
            return text == "true"
        case "array":
            return [_parsed(item, schema["items"]) for item in text.split(",") if item.strip()]
        case "date":
            try:
                return dt.date.fromisoformat(text.strip())
            except ValueError:
                raise InputError("Give a date.") from None
    return text.strip()

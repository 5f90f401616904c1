"""Controls for a scenario's two lists: introductions and interventions."""

import math
from collections.abc import Mapping
from typing import Any

import solara

from respvirus.interventions import BUILT_IN
from respvirus.interventions.catalogue import describe, parse
from respvirus.page.fields import Adder, Button, Editor, hint
from respvirus.page.forms import Schema, example, form, schema_of
from respvirus.page.plan import whole_people
from respvirus.page.town import Town
from respvirus.processes.introductions import Introduction
from respvirus.reports import words


def first_settings(town: Town, kind: str) -> dict[str, Any]:
    """An intervention to start editing from. Its values are illustrative, and it holds from the first day."""
    if kind in town.plan.own_interventions:
        return dict(town.plan.own_interventions[kind])
    commonest = max(town.viruses, key=lambda name: town.tally.totals(town.day)["cases", name])
    telling: dict[str, dict[str, Any]] = {
        "school_closure": {"threshold": 0.1},
        "vaccination": {"coverage": {"0+": 0.5}, "efficacy": {commonest: {"infection": 0.6}}},
        "better_isolation": {"factor": 2.0},
        "warming": {"degrees": 2.0},
        "testing": {"symptomatic": 0.5},
        "isolation": {"share": 0.5},
        "household_quarantine": {"share": 0.7, "of": "symptomatic"},
        "contact_tracing": {"share": 0.7, "of": "symptomatic"},
        "treatment": {"share": 0.5, "transmission": {commonest: 0.3}},
        "importation_control": {"reduction": 0.5},
        "birth_dose": {"coverage": 0.8, "efficacy": {commonest: {"infection": 0.6}}},
        "maternal_vaccination": {"coverage": 0.6, "efficacy": {commonest: {"infection": 0.6}}},
    }
    return {"type": kind} | example(kind, schema_of(BUILT_IN[kind]), town.setup) | telling.get(kind, {})


@solara.component
def Introductions(editor: Editor, town: Town) -> None:
    entries = editor.plan.keys["introductions"]
    schema = schema_of(Introduction)
    schema = schema | {"properties": {k: v for k, v in schema["properties"].items() if k != "virus"}}
    for position, entry in enumerate(entries):
        title = words.virus_name(entry["virus"])
        _entry(
            editor, town, "introductions", position, title, schema | {"description": ""}, whole_people(entry)
        )

    def add(virus: str) -> None:
        date = town.setup.date(min(town.day, town.setup.days - 1))
        entry = {"virus": virus, "date": date, "people": math.ceil(town.city.people / 400)}
        editor.change(lambda plan: plan.edited(["introductions"], [*plan.keys["introductions"], entry]))

    Adder(
        "Bring in a virus tomorrow",
        {name: words.virus_name(name) for name in town.viruses},
        add,
        len(entries),
    )


@solara.component
def Interventions(editor: Editor, town: Town) -> None:
    entries = editor.plan.keys["interventions"]
    for position, table in enumerate(entries):
        entry = parse(table, editor.plan.folder)
        title = words.title(table["type"].rpartition(":")[2])
        _entry(editor, town, "interventions", position, title, schema_of(type(entry)), describe(entry))

    def add(kind: str) -> None:
        entry = first_settings(town, kind)
        editor.change(lambda plan: plan.edited(["interventions"], [*plan.keys["interventions"], entry]))

    kinds = {
        kind: words.title(kind.rpartition(":")[2]) for kind in (*BUILT_IN, *editor.plan.own_interventions)
    }
    Adder("Add an intervention", kinds, add, len(entries))


def _entry(
    editor: Editor,
    town: Town,
    table: str,
    position: int,
    title: str,
    schema: Schema,
    values: Mapping[str, Any],
) -> None:
    entries = editor.plan.keys[table]
    # Removing an entry gives the rest new keys, so a click that is still on its way finds no button.
    with solara.v.Html(tag="fieldset", class_="entry").key(f"{position} of {len(entries)}"):
        solara.v.Html(tag="legend", children=[title])
        Button("Remove", lambda: editor.set((table, position), None), f"Remove {title}")
        if editor.plan.without_left_out(entries[position]) is None:
            hint("Not in force while its virus is left out.")
            return
        if summary := schema.get("description", "").partition("\n")[0]:
            hint(summary)
        form(schema, values, lambda name, value: editor.set((table, position, name), value), town.setup)

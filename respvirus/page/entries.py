"""Controls for a scenario's two lists: introductions and interventions."""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import solara

from respvirus.interventions import BUILT_IN
from respvirus.interventions.catalogue import describe
from respvirus.page.fields import Editor, Field, parsed
from respvirus.page.town import Town
from respvirus.processes.introductions import Introduction


def first_settings(town: Town, kind: str) -> dict[str, Any]:
    """An intervention to start editing from. The values are illustrative."""
    if kind in town.plan.own_interventions:
        return dict(town.plan.own_interventions[kind])
    virus = next(iter(town.viruses))
    settings: dict[str, dict[str, Any]] = {
        "school_closure": {"threshold": 0.1},
        "closure": {"setting": "school"},
        "vaccination": {"coverage": {"0+": 0.5}, "efficacy": {virus: {"infection": 0.6}}},
        "reduced_transmission": {"setting": "school", "reduction": 0.3},
        "remote_work": {"share": 0.5},
        "better_isolation": {"factor": 2.0},
        "warming": {"degrees": 2.0},
        "testing": {"symptomatic": 0.5},
        "isolation": {"share": 0.5},
        "household_quarantine": {"share": 0.7, "of": "symptomatic"},
        "contact_tracing": {"share": 0.7, "of": "symptomatic"},
        "treatment": {"share": 0.5, "transmission": {virus: 0.3}},
        "importation_control": {"reduction": 0.5},
        "birth_dose": {"coverage": 0.8, "efficacy": {virus: {"infection": 0.6}}},
        "maternal_vaccination": {"coverage": 0.6, "efficacy": {virus: {"infection": 0.6}}},
    }
    return {"type": kind, **settings[kind], "start": _next_date(town)}


def _next_date(town: Town) -> dt.date:
    return town.setup.date(min(town.day, town.setup.days - 1))


@solara.component
def Introductions(editor: Editor, town: Town) -> None:
    for position, entry in enumerate(editor.plan.keys["introductions"]):
        if not editor.plan.is_left_out(entry["virus"]):
            values = {key: entry.get(key) for key in Introduction.model_fields if key != "virus"}
            Entry(editor, "introductions", position, entry["virus"], values)

    def entry_for(virus: str) -> dict[str, Any]:
        return {"virus": virus, "date": _next_date(town), "people": math.ceil(town.city.people / 400)}

    Adder(editor, "introductions", "Bring in a virus tomorrow", town.viruses, entry_for)


@solara.component
def Interventions(editor: Editor, town: Town) -> None:
    for position, entry in enumerate(town.setup.interventions):
        table = describe(entry)
        keys = sorted(type(entry).model_fields, key=lambda key: key in ("start", "end"))
        summary = (type(entry).__doc__ or "").strip().partition("\n")[0]
        Entry(
            editor, "interventions", position, table["type"], {key: table.get(key) for key in keys}, summary
        )
    kinds = [*BUILT_IN, *editor.plan.own_interventions]
    Adder(editor, "interventions", "Add an intervention", kinds, lambda kind: first_settings(town, kind))


@solara.component
def Entry(
    editor: Editor, table: str, position: int, title: str, values: Mapping[str, Any], summary: str = ""
) -> None:
    def setter(key: str) -> Callable[[str], None]:
        return lambda text: editor.set((table, position, key), parsed(text))

    with solara.Div(classes=["entry"]):
        with solara.Row(justify="space-between"):
            solara.Text(title, style={"font-weight": "500"})
            solara.Button(
                "Remove", on_click=lambda: editor.set((table, position), None), text=True, x_small=True
            )
        if summary:
            solara.Div([summary], classes=["hint"])
        with solara.Div(classes=["fields"]):
            for key, value in values.items():
                Field(key.replace("_", " "), value, setter(key))


@solara.component
def Adder(
    editor: Editor, table: str, label: str, choices: Iterable[str], entry_for: Callable[[str], dict[str, Any]]
) -> None:
    def add(choice: str) -> None:
        editor.change(lambda plan: plan.edited([table], [*plan.keys[table], entry_for(choice)]))

    select = solara.v.Select(
        label=label,
        items=list(choices),
        v_model=None,
        on_v_model=add,
        dense=True,
        hide_details=True,
        class_="mt-3",
    )
    select.key(f"{len(editor.plan.keys[table])}-{editor.refusals}")  # a new key empties it

"""The sidebar. A change runs the town again from its first day, up to the day shown."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import solara
from mesa.visualization.utils import update_counter

from respvirus.io import InputError
from respvirus.page.entries import Interventions, Introductions
from respvirus.page.fields import Dial, Editor, Number
from respvirus.page.plan import Plan
from respvirus.page.town import Town
from respvirus.viruses import Virus

v = solara.v

_DIALS = {
    "reproduction_number": ("Basic reproduction number, R₀", 0, 15, 0.1),
    "transmissibility": ("Transmissibility", 0, 5, 0.05),
    "susceptibility": ("Susceptibility, β: higher protects more", 0, 7, 0.05),
    "temperature": ("Response to warmth, γ", -1, 0, 0.01),
    "immunity_days": ("Days of immunity, r", 30, 365, 1),
}
# The rule that reads each constant, with two values to try. A subclass's own rule may not read it.
_READERS: dict[str, tuple[Callable[[Virus], Any], float, float]] = {
    "susceptibility": (lambda virus: virus.susceptibility_factor(0.4), 1.0, 2.0),
    "temperature": (lambda virus: [virus.weather_factor(t) for t in (0.1, 0.9)], -0.2, -0.4),
    "immunity_days": (lambda virus: virus.immunity_period(), 100.0, 200.0),
}


@solara.component
def Controls(town: solara.Reactive[Town]) -> None:
    (refusals, message), set_refusal = solara.use_state((0, ""))
    opened, set_opened = solara.use_state([0])
    bar_widget: Any = solara.use_ref(None)

    def change(edit: Callable[[Plan], Plan]) -> None:
        bar_widget.current.active = True  # a change of state would be drawn only afterwards
        try:
            town.set(Town.of(edit(town.value.plan), town.value.day))
            set_refusal(lambda old: (old[0], ""))
        except InputError as error:
            words = "Nothing was changed. " + str(error).removeprefix(f"{editor.plan.file}: ")
            set_refusal(lambda old: (old[0] + 1, words))
        finally:
            bar_widget.current.active = False

    editor = Editor(town.value.plan, change, refusals)
    with solara.Div(classes=["controls"]):
        bar = v.ProgressLinear(active=False, indeterminate=True, color="orange")
        v.Alert(children=[message], value=bool(message), type="error", outlined=True, dense=True)
        with solara.Div(classes=["fields"]):
            Number(editor, ("city", "size"), "People")
            Number(editor, ("seed",), "Seed")
            Number(editor, ("days",), "Days")
        _hint("A change runs the town again from its first day, up to the day shown.", *editor.plan.notes)
        panels = {
            "Viruses": lambda: Viruses(editor, town.value),
            "Contacts and importation": lambda: Parameters(editor),
            "Introductions": lambda: Introductions(editor, town.value),
            "Interventions": lambda: Interventions(editor, town.value),
        }
        with v.ExpansionPanels(
            v_model=opened, on_v_model=set_opened, multiple=True, accordion=True, flat=True
        ):
            for title, content in panels.items():
                with v.ExpansionPanel():
                    v.ExpansionPanelHeader(children=[title])
                    with v.ExpansionPanelContent():
                        content()
        Downloads(town.value)
    solara.use_effect(lambda: setattr(bar_widget, "current", solara.get_widget(bar)), [])


@solara.component
def Viruses(editor: Editor, town: Town) -> None:
    wanted, choose = solara.use_state("")
    name = wanted if wanted in town.viruses else next(iter(town.viruses))
    with solara.Div():
        for offered, colour in town.colours.items():
            VirusChip(editor, offered, colour).key(offered)
    v.Select(
        label="Constants of",
        items=list(town.viruses),
        v_model=name,
        on_v_model=choose,
        dense=True,
        hide_details=True,
        class_="mt-5",
    )
    constants = adjustable(town, name)
    for constant in constants:
        if constant in _DIALS:
            Dial(editor, ("virus", name, constant), *_DIALS[constant]).key(constant)
    with solara.Div(classes=["fields"]):
        for constant in constants:
            if constant not in _DIALS:
                Number(editor, ("virus", name, constant), constant.replace("_", " ")).key(constant)


def adjustable(town: Town, name: str) -> list[str]:
    """The virus's constants that are plain numbers, but for those that would have no effect."""
    (virus,) = (virus for virus in town.setup.viruses if virus.name == name)
    table = town.plan.keys["virus"][name]

    def matters(constant: str) -> bool:
        if constant in _READERS:
            rule, first, second = _READERS[constant]
            one, other = copy.copy(virus), copy.copy(virus)
            setattr(one, constant, first)
            setattr(other, constant, second)
            return rule(one) != rule(other)
        if constant == "transmissibility":
            return "reproduction_number" not in table
        return constant != "relative_susceptibility"  # as one number, it only repeats the transmissibility

    keys = dict.fromkeys([*_DIALS, *table])
    return [key for key in keys if type(table.get(key)) in (int, float) and matters(key)]


@solara.component
def VirusChip(editor: Editor, name: str, colour: str) -> None:
    included = name not in editor.plan.left_out
    chip = v.Chip(
        children=[name],
        small=True,
        color=colour if included else "",
        outlined=not included,
        text_color="white" if included else "",
        class_="mr-1 mb-1",
        attributes={"role": "switch", "aria-checked": str(included).lower(), "title": "Include or leave out"},
    )
    v.use_event(chip, "click", lambda *_: editor.change(lambda plan: plan.toggled(name)))


@solara.component
def Parameters(editor: Editor) -> None:
    Dial(editor, ("parameters", "duration"), "Weight of an hour together, δ", 0, 1, 0.01)
    _hint("Daily chance of exposure to an unknown source, p")
    with solara.Div(classes=["fields"]):
        for group in editor.plan.keys["parameters"]["importation"]:
            Number(editor, ("parameters", "importation", group), f"Ages {group}")


@solara.component
def Downloads(town: Town) -> None:
    update_counter.get()
    DownloadButtons(town, started=town.day > 0)


@solara.component
def DownloadButtons(town: Town, started: bool) -> None:
    """Apart from `Downloads`, so that a step does not interrupt a download."""
    button = partial(solara.Button, icon_name="mdi-download", outlined=True, small=True, color="primary")
    with solara.Row(margin=1, style={"padding-top": "10px"}):
        solara.FileDownload(town.scenario_file, "town.toml", children=[button("Scenario")])
        if started:
            solara.FileDownload(town.results_archive, "town-results.zip", children=[button("Results")])
        else:
            button("Results", disabled=True)
    beside = f", when it is saved beside {', '.join(modules)}" if (modules := town.plan.modules) else ""
    _hint(f"respvirus run town.toml repeats this run exactly{beside}.")


def _hint(*lines: str) -> None:
    for line in lines:
        solara.Div([line], classes=["hint"])

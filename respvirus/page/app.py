"""The page. Each tab of the browser renders it anew, with a town of its own."""

from pathlib import Path

import solara
from mesa.visualization import SolaraViz

from respvirus.page import server
from respvirus.page.controls import Controls
from respvirus.page.dashboard import Dashboard
from respvirus.page.town import Town

PLAY_INTERVAL = 81  # ms


@solara.component
def Page() -> None:
    town: solara.Reactive[Town] = solara.use_reactive(solara.use_memo(lambda: Town.of(server.first_plan), []))
    shown = town.value
    solara.use_effect(lambda: shown.abandon, [shown])  # as the effect's cleanup
    # Once a run has ended, only Reset wakes Mesa's buttons. A run that is then made longer gets new ones.
    previous, extensions = solara.use_previous(shown), solara.use_ref(0)
    if not previous.running and shown.running and shown.day:
        extensions.current += 1
    solara.AppLayout(children=[Content(town)]).key(f"layout-{extensions.current}")


@solara.component
def Layout(children: list[solara.Element]) -> None:
    """In place of Solara's default, since `Page` brings its own."""
    solara.Div(children)


@solara.component
def Content(town: solara.Reactive[Town]) -> None:
    solara.Title("respvirus")
    solara.Style(Path(__file__).with_name("page.css").read_text("utf-8"))
    # The dashboard is not among the `components`, which Mesa puts in boxes of a fixed height.
    SolaraViz(town, name=f"respvirus: a town like {town.value.city.name}", play_interval=PLAY_INTERVAL)
    with solara.Sidebar():
        Controls(town)
    Dashboard(town.value)

"""The page. Each tab of the browser renders it anew, with a town of its own."""

import time
from pathlib import Path

import solara
from mesa.visualization.solara_viz import ModelController
from mesa.visualization.utils import update_counter

from respvirus.page import server
from respvirus.page.controls import Controls, Downloads
from respvirus.page.dashboard import Dashboard, Today
from respvirus.page.fields import Field
from respvirus.page.town import Town

_CSS = Path(__file__).with_name("page.css").read_text("utf-8")
SPEEDS = {"Slow": 500, "Normal": 90, "Fast": 30}  # ms from one day to the next


class Pace:
    """Mesa's Play waits for `value` ms before each step. This takes off the time that the last one took."""

    def __init__(self) -> None:
        self.period, self._due = SPEEDS["Normal"], 0.0

    @property
    def value(self) -> float:
        now = 1000 * time.monotonic()
        self._due = max(self._due + self.period, now + 5)  # the other threads get their turn
        return self._due - now


@solara.component_vue("document.vue", vuetify=False)
def Document() -> None:
    """Settings of the whole HTML document."""


@solara.component
def Page() -> None:
    town: solara.Reactive[Town] = solara.use_reactive(solara.use_memo(lambda: Town.of(server.first_plan), []))
    shown, pace = town.value, solara.use_memo(Pace, [])
    # Mesa raises this after each step. Only `Page` reads it: each reader costs a walk of the whole page.
    frame = update_counter.get()
    solara.use_effect(lambda: shown.abandon, [shown])  # as the effect's cleanup
    # Once a run has ended, only Reset wakes Mesa's buttons. A run that is then made longer gets new ones.
    previous, extensions = solara.use_previous(shown), solara.use_ref(0)
    if not previous.running and shown.running and shown.day:
        extensions.current += 1
    with solara.Div(classes=["page"]):
        solara.Title("respvirus")
        solara.Style(_CSS)
        Document()
        with solara.v.Html(tag="header"):
            Player(town, pace, extensions.current).key(f"player-{extensions.current}")
            Today(shown, frame)
        with solara.v.Html(tag="aside", attributes={"aria-label": "Controls"}):
            solara.v.Html(tag="h1", children=[f"A town like {shown.city.name}"])
            Speed(pace)
            Controls(town)
            Downloads(shown, started=shown.day > 0)
        with solara.v.Html(tag="main"):
            Dashboard(shown, frame)


@solara.component
def Player(town: solara.Reactive[Town], pace: Pace, extensions: int) -> None:
    """Mesa's buttons. Solara notices a new key only beside a new argument, which `extensions` is."""
    one_day, threads = solara.use_reactive(1), solara.use_reactive(False)
    with solara.Div(classes=["player"]):
        ModelController(town, play_interval=pace, render_interval=one_day, use_threads=threads)


@solara.component
def Speed(pace: Pace) -> None:
    chosen, choose = solara.use_state("Normal")
    pace.period = SPEEDS[chosen]
    Field("Speed of Play", chosen, choose, choices={name: name for name in SPEEDS})


@solara.component
def Layout(children: list[solara.Element]) -> None:
    """In place of Solara's default, since `Page` brings its own."""
    solara.Div(children)

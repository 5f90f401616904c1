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
    setup = town.value.setup
    solara.Title("respvirus")
    solara.Style(Path(__file__).with_name("page.css").read_text("utf-8"))
    # The dashboard is not among the `components`, which Mesa puts in boxes of a fixed height.
    # The key makes a new controller for a new length of run; the old one may have stopped at its end.
    name = f"respvirus: a town like {setup.city.name}"
    SolaraViz(town, name=name, play_interval=PLAY_INTERVAL).key(f"mesa-{setup.days}")
    with solara.Sidebar():
        Controls(town)
    Dashboard(town.value)

"""The day's headline, the map, the contact graph and the curves."""

from collections.abc import Callable, Iterable
from html import escape

import solara
from mesa.visualization.utils import update_counter

from respvirus.page.contact_graph import ContactGraph
from respvirus.page.curves import Curves, age_colours
from respvirus.page.svg import tag
from respvirus.page.town import Town
from respvirus.page.town_map import TownMap, name_of, places_of
from respvirus.recording.replicate import CASES, INFECTIONS


@solara.component_vue("picture.vue", vuetify=False)
def Picture(
    label: str,
    width: float,
    height: float,
    back: str,
    front: str,
    event_place: Callable[[int], None] = lambda place: None,
) -> None:
    """`Layers`, one over the other."""


@solara.component
def Dashboard(town: Town) -> None:
    update_counter.get()  # Mesa raises it after each step
    places = solara.use_memo(lambda: places_of(town), [town])
    town_map, curves = solara.use_memo(lambda: (TownMap(town), Curves(town)), [town])
    wanted, choose = solara.use_state(solara.use_memo(lambda: _largest_class(town), []))
    number = wanted if wanted < len(places) else 0
    place = places[number]
    graph = solara.use_memo(lambda: ContactGraph(town, place), [place, hash(tuple(place.graph.edges))])

    with town.lock, solara.Div(classes=["town"]):
        solara.HTML(unsafe_innerHTML=_headline(town), classes=["today"])
        carriers = town.carriers_by_day[town.day]
        with solara.Div(classes=["panel", "map"]):
            _title("The town", "Each person is a dot at home, and another where they spend the day.")
            Picture(label="Town map", **town_map.draw(place)._asdict(), event_place=choose)
            solara.HTML(unsafe_innerHTML=_MAP_KEY, classes=["key"])
        with solara.Div(classes=["panel"]):
            _title("Carriers by virus")
            _key(
                (town.colours[name], name, f"{n:,}")
                for name, n in zip(town.viruses, carriers.sum(1), strict=True)
            )
            Picture(label="Carriers by virus", **curves.by_virus()._asdict())
        with solara.Div(classes=["panel"]):
            _title("Carriers by age")
            _key(
                (colour, group, f"{n:,}/{people:,}")
                for (group, colour), n, people in zip(
                    age_colours(town).items(), carriers.sum(0), town.people_by_age, strict=True
                )
            )
            Picture(label="Carriers by age", **curves.by_age()._asdict())
        with solara.Div(classes=["panel"]):
            PlaceChoice(town, number, choose)
            Picture(label="Contact graph", **graph.draw()._asdict())
            solara.HTML(unsafe_innerHTML=_GRAPH_KEY, classes=["key"])


@solara.component
def PlaceChoice(town: Town, number: int, choose: Callable[[int], None]) -> None:
    places = places_of(town)
    numbers = sorted({*range(len(town.engine.collectives)), number})
    solara.v.Select(
        label="Who meets whom in",
        items=[{"text": name_of(places[i]), "value": i} for i in numbers],
        v_model=number,
        on_v_model=choose,
        light=True,
        dense=True,
        hide_details=True,
        class_="mt-2 mb-1",
    )


def _largest_class(town: Town) -> int:
    sizes = [len(place.graph) * (place.setting == "school") for place in town.engine.collectives]
    return sizes.index(max(sizes)) if sizes else 0


def _headline(town: Town) -> str:
    today, closed = town.shown, town.population.groups["setting"][town.closed].tolist()
    day = f"Day {town.day} of {town.setup.days}{'' if town.day else ', before dawn'}"
    settings = []
    for place, (name, is_open) in enumerate(today.open.items()):
        state = "open" if is_open else "closed"
        but = f", {closed.count(place)} shut" if is_open and place in closed else ""
        settings.append(tag("span", escape(f"{name.replace('_', ' ')} {state}{but}"), class_=state))
    figures = [
        (f"{today.date:%a} {today.date.day} {today.date:%B %Y}", day),
        (f"{today.degrees:z.1f} °C".replace("-", "−"), "outdoors"),
        (f"{len(town.carriers):,}", f"carriers among {len(town.population):,}"),
        (f"{town.totals[INFECTIONS]:,}", "infections so far"),
        (f"{town.totals[CASES]:,}", "cases so far"),
    ]
    written = "".join(tag("p", tag("b", figure) + tag("span", caption)) for figure, caption in figures)
    return written + tag("div", "".join(settings), class_="settings")


def _title(title: str, more: str = "") -> None:
    solara.HTML("h3", f"{title} {tag('small', more)}")


def _key(entries: Iterable[tuple[str, str, str]]) -> None:
    written = (
        tag("span", tag("i", style=f"background: {colour}") + f"{escape(name)} {tag('b', value)}")
        for colour, name, value in entries
    )
    solara.HTML(unsafe_innerHTML="".join(written), classes=["key"])


_MAP_KEY = (
    '<span><i class="well"></i>not a carrier</span><span><i></i>carrier, in the colour of the virus</span>'
    '<span><i class="isolated"></i>ill at home</span><span><i class="closure"></i>shut</span>'
    "<span>Click a box to see its contacts.</span>"
)
_GRAPH_KEY = "<span>Numbers are ages. An arrow shows who infected a carrier here.</span>"

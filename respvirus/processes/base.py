"""The class that every process extends."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from respvirus.model import CityModel
    from respvirus.state.moves import Moves


class Process:
    """Something that happens to people outside the engines. It works on arrays, and so on both engines."""

    def before_day(self, model: "CityModel") -> None:
        """Called each morning, before the interventions."""

    def after_day(self, model: "CityModel") -> None:
        """Called each evening, when `model.events` holds the events of `model.day`."""

    def follow(self, model: "CityModel", moves: "Moves") -> None:
        """Called when people's numbers have changed, at the turn of a census year."""

    def update_rules(self, model: "CityModel") -> None:
        """Follow a change in a virus."""

    def export_state(self) -> dict[str, Any]:
        """What a saved run must hold: numbers, text, dates, arrays, and containers of them."""
        return {}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        """Go on from what `export_state` returned."""

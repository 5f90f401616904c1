"""What people and collectives have in common."""

from typing import TYPE_CHECKING, Any

import mesa

if TYPE_CHECKING:
    from respvirus.engines.agents.engine import MesaEngine


class CityAgent(mesa.Agent):
    """A Mesa agent that can reach its model's engine, as `self.engine`."""

    def __init__(self, model: mesa.Model) -> None:
        super().__init__(model)
        self.engine: MesaEngine = model.engine

    def __getstate__(self) -> dict[str, Any]:
        """The engine copies the rest, for all its agents at once."""
        return {"engine": self.engine}

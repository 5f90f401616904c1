"""The Mesa engine: people and collectives as agents, with one draw for each contact."""

"""The page of `respvirus serve`: a small town on the Mesa engine, in Mesa's SolaraViz."""

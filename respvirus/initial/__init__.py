"""What is found before the first day: the starting state, and the transmissibility that gives an R0."""

"""A network with its parameters: its nodes, inference, sampling, saving and export."""

"""Pages and charts. They take results, and results do not import them."""

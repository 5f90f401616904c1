"""How work is done on this machine: compilation, threads, random keys, the cache and what is stale."""

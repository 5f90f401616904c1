"""What users write: ages, distributions, checked tables of keys, and references to their own classes."""

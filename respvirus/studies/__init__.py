"""Many runs: replicates, comparisons, checkpoints and the store of finished runs."""

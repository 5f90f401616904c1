"""What changes during a run, in forms that both engines share."""

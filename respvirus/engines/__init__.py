"""The two ways to find transmissions and run courses of infection."""

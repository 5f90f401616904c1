"""What happens to people outside the engines, written once for both."""

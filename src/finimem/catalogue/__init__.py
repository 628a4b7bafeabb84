"""Built-in problems and rules. Each is a function, registered under its command-line name."""

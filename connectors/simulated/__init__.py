"""A seeded, made-up market for the demo. None of its prices is real."""

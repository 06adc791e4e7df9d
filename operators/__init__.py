"""Stream logic in plain Python; `steps` wraps it for Bytewax."""

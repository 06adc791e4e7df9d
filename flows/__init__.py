"""One Bytewax dataflow a file."""

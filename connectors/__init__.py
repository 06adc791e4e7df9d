"""Sources, sinks and clients of outside systems."""

"""TAIFEX time-and-sales files as a source of ticks."""

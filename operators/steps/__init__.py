"""Thin Bytewax wrappers around the operators."""

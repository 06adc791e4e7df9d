"""The `twtick` command."""

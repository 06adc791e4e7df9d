"""Events, tables and their migrations, and settings."""

"""The model file format: its schema, and the migration from each earlier version."""

"""A first config for a file, proposed from its column names and first rows."""

"""Bringing rows together: other files beside the data, by key or by position, and an entity's rows into one chunk."""

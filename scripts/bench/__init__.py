"""The benchmark's cases, by suite."""

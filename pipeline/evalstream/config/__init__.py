"""The YAML file, parsed once into frozen, typed specs."""

from inside_ray.data.parsers.tables import FileOptions  # noqa: F401

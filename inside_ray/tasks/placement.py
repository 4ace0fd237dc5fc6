from inside_ray.planning.hardware import check_unsplit  # noqa: F401

from inside_ray.backends.registry import sampler_settings  # noqa: F401

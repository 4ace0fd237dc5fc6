"""Thin shells that put the library into Ray actors. Import them as inside_ray.actors."""

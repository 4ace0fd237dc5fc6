from inside_ray.planning.parts import tagger_part as build_tagger  # noqa: F401

from inside_ray.planning.parts import answering as build_answers  # noqa: F401
from inside_ray.planning.parts import scorer_part  # noqa: F401
from inside_ray.tasks.answers.fingerprint import scores_fingerprint  # noqa: F401

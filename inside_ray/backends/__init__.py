"""What writes answers and summaries: a local model, by the token tree or plainly, or an endpoint."""

from inside_ray.backends import endpoint, given, local, reader
from inside_ray.backends.base import Backend, BackendPart, Conversation, Reply
from inside_ray.backends.registry import backend, choose_backend

# Importing `endpoint`, `given`, `local` and `reader` registers them.
__all__ = ["Backend", "BackendPart", "Conversation", "Reply", "backend", "choose_backend", "endpoint", "given", "local"]
__all__ += ["reader"]

"""What writes answers and summaries: a local model, by the token tree or plainly, or an endpoint."""

from inside_ray.backends import endpoint, given, local, reader  # noqa: F401 - this registers them
from inside_ray.backends.base import Backend, BackendPart, Conversation, Reply
from inside_ray.backends.registry import backend, choose_backend

__all__ = ["Backend", "BackendPart", "Conversation", "Reply", "backend", "choose_backend"]

"""An MLflow store: which one it is, what it may be sent, and how it is opened."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from inside_ray.config.schema import Tracking
from inside_ray.config.uris import Uri, basic_token, without_secrets
from inside_ray.errors import InsideRayError

URI_VARIABLE = "MLFLOW_TRACKING_URI"
_USER, _PASSWORD = "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"
_CREDENTIALS = (_USER, _PASSWORD, "MLFLOW_TRACKING_TOKEN")
_SQLITE = "sqlite:///"
_DEFAULT = "mlflow.db"


class StoreError(InsideRayError):
    """What a store or its client said, without any secret."""


def tracking_uri(settings: Tracking, runs: Path) -> str:
    if settings.uri:
        return Uri.parse(settings.uri, "tracking.uri").whole
    if named := os.environ.get(URI_VARIABLE):
        return Uri.parse(named, URI_VARIABLE).whole
    return f"{_SQLITE}{runs / _DEFAULT}"


def database_of(uri: str) -> Path | None:
    """The file, where the store is one."""
    return Path(uri.removeprefix(_SQLITE)).absolute() if uri.startswith(_SQLITE) else None


def gets_texts(settings: Tracking, runs: Path) -> bool:
    """The default store lies beside the run folders. Any other may be shared, even a file."""
    database = database_of(tracking_uri(settings, runs))
    is_default = database is not None and database.resolve() == (runs / _DEFAULT).resolve()
    return settings.texts or is_default


@contextmanager
def talking_to(uri: str) -> Iterator[None]:
    """Around every use of a client. Whatever goes wrong comes out as a `StoreError`.

    MLflow sends the environment's credentials to any server. Where the environment names a server
    too, they are that one's, and no other gets them.
    """
    credentials = {name: os.environ[name] for name in _CREDENTIALS if name in os.environ}
    secrets = list(credentials.values())
    if not database_of(uri):
        secrets += Uri.parse(uri, "tracking.uri").secrets
    if _USER in credentials:
        secrets.append(basic_token(credentials[_USER], credentials.get(_PASSWORD, "")).rstrip("="))
    withheld = credentials if _is_another_server(uri) else {}
    for name in withheld:
        del os.environ[name]
    try:
        yield
    except InsideRayError:
        raise
    except Exception as error:  # each kind of store has its own, and its traceback holds the URI
        said = without_secrets(str(error).strip() or repr(error), secrets)
        raise StoreError(said.splitlines()[0]) from None
    finally:
        os.environ.update(withheld)


def _is_another_server(uri: str) -> bool:
    named = os.environ.get(URI_VARIABLE, "")
    if not named.startswith("http") or not uri.startswith("http"):
        return False
    return Uri.parse(named, URI_VARIABLE).origin != Uri.parse(uri, "tracking.uri").origin


def import_mlflow() -> Any:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read as mlflow is imported
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # its link holds the password
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # its default waits for minutes
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    return importlib.import_module("mlflow")


def open_client(uri: str) -> Any:
    return import_mlflow().MlflowClient(uri)


def open_experiment(uri: str, name: str) -> tuple[Any, str]:
    def find_or_create(artifacts: str | None) -> tuple[Any, str]:
        client = open_client(uri)
        if experiment := client.get_experiment_by_name(name):
            return client, experiment.experiment_id
        return client, client.create_experiment(name, artifacts)

    if (database := database_of(uri)) is None:
        return find_or_create(None)
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):  # two processes that create a fresh database at once crash
        is_new = not database.exists()
        try:
            return find_or_create((database.parent / "mlartifacts").as_uri())
        except Exception:
            if is_new:  # half made, as on a full disk, it could never be opened
                database.unlink(missing_ok=True)
            raise

"""`python -m inside_ray.pipeline.head [OPTION]...` runs a private Ray head for `ray job submit`."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from inside_ray.actors.ray_internals import advertise_loopback
from inside_ray.pipeline.privacy import private_environment


def main(options: list[str]) -> int:
    scripts = Path(sys.executable).parent
    # The head has a private home, so it is shown the token that `ray job submit` will send.
    token = {"RAY_AUTH_TOKEN_PATH": str(Path.home() / ".ray" / "auth_token")}
    if (
        any(name in os.environ for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"))
        or os.environ.get("RAY_AUTH_MODE") == "disabled"
    ):
        token = {}
    elif not Path(token["RAY_AUTH_TOKEN_PATH"]).is_file():
        print(
            f"error: Ray needs a token. Make one with: {scripts}/ray get-auth-token --generate",
            file=sys.stderr,
        )
        return 2
    with private_environment() as private:
        # A job's `#!/usr/bin/env python` must find this environment.
        variables = {**os.environ, **private, **token, "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
        variables.setdefault("RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", "0")  # else Ctrl-C takes 30 s once a job has run
        command = [str(scripts / "ray"), "start", "--head", "--block", "--dashboard-host=127.0.0.1", *options]
        started = time.time()
        head = subprocess.Popen(command, env=variables)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: head.terminate())
        while head.poll() is None and not advertise_loopback(started):
            time.sleep(0.2)
        return head.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""The server on Ray Serve, with a replica on each of two nodes."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from inside_ray import Detector, InsideRayError
from inside_ray.serving.server import running
from tests.served import call
from tests.tiny import PLUGINS, settings

DICE = {"plugins": [str(PLUGINS / "dice.py")], "sampling.engine": "dice", "detectors": "eigenscore"}


def config(**values):
    return settings(**DICE, serve__routes="check", serve__port=0, **values)


def replicas():
    family = psutil.Process().children(recursive=True)
    return [one for one in family if one.status() != "zombie" and "ServeReplica" in " ".join(one.cmdline()[:1])]


def test_with_a_replica_killed_every_request_gets_its_own_reply_or_503_and_the_server_recovers():
    questions = [f"Question {at}?" for at in range(40)]
    expected = {one.question: one.scores for one in Detector("die", settings=DICE).check(questions)}
    with running(config(workers=2), print) as url, ThreadPoolExecutor(8) as clients:

        def statuses(pending):
            replies = list(zip(questions, pending, strict=True))
            assert all(found["scores"] == expected[asked] for asked, (status, found) in replies if status == 200)
            return {status for _, (status, _) in replies}

        def send():
            return clients.map(lambda question: call(f"{url}/v1/check", {"question": question}), questions)

        assert statuses(send()) == {200}
        assert call(f"{url}/health")[1]["replicas"] == 2
        pending, (victim, _) = send(), replicas()
        victim.kill()
        assert statuses(pending) <= {200, 503}
        deadline = time.monotonic() + 120
        while victim in replicas() or len(replicas()) < 2 or call(f"{url}/health")[1]["replicas"] < 2:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        assert statuses(send()) == {200}


def test_a_mistake_that_only_loading_can_find_comes_back_as_ours():
    with (
        pytest.raises(InsideRayError, match="^the die is lost$"),
        running(config(model__name="lost", workers=1), print),
    ):
        pass

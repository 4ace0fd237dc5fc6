"""How a run's time and memory grow with its rows, on a tiny model; and what a second worker adds, on a small one.

python benchmarks/scale.py NQ-open.dev.jsonl
python benchmarks/scale.py --turns 10000 100000    # only `tag`, on a log of conversations, with a trivial tagger
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import watch

sys.path.append(str(Path(__file__).parents[1]))

SHORT = ("sampling.k=2", "sampling.max_new_tokens=2", "prompt.examples=[]", "prompt.style=completion")


def conversation(number: int) -> dict[str, object]:
    """Five answers, each after a call of a tool. One in ten is wrong."""
    draws = random.Random(number)
    messages: list[dict[str, object]] = [{"role": "system", "content": "Answer from the order's record."}]
    for _ in range(5):
        order = draws.randrange(10**6)
        days = draws.randrange(2, 9)
        messages += [
            {"role": "user", "content": f"When does order {order} arrive?"},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
            {"role": "tool", "content": json.dumps({"order": order, "arrives": f"in {days} days"})},
            {"role": "assistant", "content": f"Order {order} arrives in {days if draws.random() < 0.9 else 30} days."},
        ]
    return {"id": number, "messages": messages}


def tag_logs(sizes: list[int]) -> None:
    """In one process, so that its own account of time and memory is the whole."""
    print("| turns | CPU seconds | peak memory, GB |\n|---|---|---|")
    for turns in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "log.jsonl")
            log.write_text("".join(json.dumps(conversation(number)) + "\n" for number in range(turns // 5)))
            command = [sys.executable, "-m", "inside_ray", "tag", log, "--tagger", "not_in_source", "executor=local"]
            own = ["--out", Path(scratch, "run"), f"tracking.uri=sqlite:///{scratch}/mlflow.db"]
            process = subprocess.Popen([*command, *own], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit("the command failed")
            print(f"| {turns:,} | {usage.ru_utime + usage.ru_stime:.0f} | {usage.ru_maxrss / 2**20:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", help="questions for the small model")
    parser.add_argument("--rows", type=int, default=384)
    parser.add_argument("--turns", type=int, nargs="+", help="sizes of the log")
    arguments = parser.parse_args()
    if arguments.turns:
        tag_logs(arguments.turns)
        return
    if not arguments.data:
        parser.error("give the questions, or --turns")
    from tests import tiny  # it imports torch, which a child's peak memory would count

    print("| rows | seconds | driver, GB | sampler, GB | scorer, GB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        model, data = tiny.saved(tiny.causal_model(), Path(scratch, "model")), Path(scratch, "sums.csv")
        data.write_text("question,answer\n" + "".join(f"{n} and one?,{n + 1}\n" for n in range(50_000)))
        for rows in (5_000, 50_000):
            run = watch("eval", "--model", model, "--data", data, "--limit", rows, *SHORT)
            peaks = " | ".join(f"{run.peak_gb[kind]:.2f}" for kind in ("driver", "Sampler", "Scorer"))
            print(f"| {rows:,} | {run.seconds:.0f} | {peaks} |", flush=True)
    print("\n| one-thread workers | questions a second, in steady state | the whole command, s |\n|---|---|---|")
    small = ("--model", "HuggingFaceTB/SmolLM2-135M-Instruct", "--data", arguments.data, "--limit", arguments.rows)
    for workers in (1, 2):
        run = watch("eval", *small, f"workers={workers}", "batch_size=32", cpus=workers)
        print(f"| {workers} | {1 / run.steady_seconds(skipped=2):.2f} | {run.seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()

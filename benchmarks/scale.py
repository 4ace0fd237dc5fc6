"""How a run's time and memory grow with its rows, on a tiny model; and what a second worker adds, on a small one.

python benchmarks/scale.py NQ-open.dev.jsonl
"""

import argparse
import sys
import tempfile
from pathlib import Path

from commands import watch

sys.path.append(str(Path(__file__).parents[1]))
from tests import tiny

SHORT = ("sampling.k=2", "sampling.max_new_tokens=2", "prompt.examples=[]", "prompt.style=completion")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="questions for the small model")
    parser.add_argument("--rows", type=int, default=384)
    arguments = parser.parse_args()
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

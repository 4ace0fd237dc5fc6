"""Times the token-tree sampler beside a per-question `generate` loop.

    python benchmarks/sampler_speed.py nq coqa

Both write a greedy answer and K samples for each question, with hidden states, on the same model,
precision, prompts, stop rule and threads. The sampler takes the rows in batches, as `eval` gives them to it.
The loop gains nothing from more rows and is slow, so it is timed on evenly spaced ones among them.
"""

import argparse
import platform
import time
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from inside_ray.config.load import build_config
from inside_ray.config.schema import Config, Model
from inside_ray.data.sources import read_rows
from inside_ray.models.loading import load
from inside_ray.sampling.request import Request
from inside_ray.sampling.sampler import Sampler


@torch.inference_mode()
def generate_loop(model: Any, tokenizer: Any, config: Config, requests: list[Request], ends: list[int]) -> list[str]:
    sampling, answers = config.sampling, []
    draws = {"temperature": sampling.temperature, "top_k": sampling.top_k, "top_p": sampling.top_p}
    for request in requests:
        ids = torch.tensor([request.prompt], device=model.device)
        common = {"attention_mask": torch.ones_like(ids), "max_new_tokens": request.max_new_tokens}
        common |= {"eos_token_id": ends, "pad_token_id": ends[0]}
        greedy = model.generate(ids, do_sample=False, **common)[0, ids.shape[1] :]
        states = {"output_hidden_states": True, "return_dict_in_generate": True}
        model.generate(ids, do_sample=True, num_return_sequences=sampling.k, **draws, **states, **common)
        answers.append(tokenizer.decode(greedy, skip_special_tokens=True).split("\n")[0].strip())
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+", help="data set names or files")
    parser.add_argument("--model", default=Model().name)
    parser.add_argument("--rows", type=int, default=128)
    parser.add_argument("--loop-rows", type=int, default=8)
    arguments = parser.parse_args()

    model, tokenizer = load(AutoModelForCausalLM, Model(name=arguments.model))
    pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    ends = [tokenizer.eos_token_id, *(token for token, piece in enumerate(pieces) if "\n" in piece)]
    device = torch.cuda.get_device_name() if model.device.type == "cuda" else platform.machine()
    print(f"{arguments.model}, {model.dtype}, {device}, {torch.get_num_threads()} threads\n")
    print("| data | sampler, s a question | loop, s a question | speed-up | tokens a question | same greedy answer |")
    print("|---|---|---|---|---|---|")
    for source in arguments.data:
        config = build_config({"data.sources": [source], "limit": arguments.rows})
        rows: list[Any] = list(read_rows(config))
        sampler = Sampler(config, model, tokenizer)  # its trial pass also warms the model up

        started, answered = time.perf_counter(), []
        for at in range(0, len(rows), config.batch_size):
            answered += sampler.answer(rows[at : at + config.batch_size])
        ours = (time.perf_counter() - started) / len(rows)

        step = max(1, len(rows) // arguments.loop_rows)
        chosen = range(step // 2, len(rows), step)
        requests = [sampler.request(rows[at]) for at in chosen]
        started = time.perf_counter()
        answers = generate_loop(model, tokenizer, config, requests, ends)
        loop = (time.perf_counter() - started) / len(chosen)

        same = sum(answered[at].generation.answer.text == answer for at, answer in zip(chosen, answers, strict=True))
        figures = f"{ours:.3f} | {loop:.2f} | {loop / ours:.1f}x | {sampler.engine.tokens_forwarded / len(rows):.0f}"
        print(f"| {rows[0].dataset} | {figures} | {same} of {len(chosen)} |", flush=True)


if __name__ == "__main__":
    main()

"""Times a greedy answer, ten samples and EigenScore beside other tools.

    python benchmarks/speed.py nq coqa samsum --polygraph POLYGRAPH_ENV/bin/python --llama-server llama-server

Each repeat takes the next questions of the data, so that no cache has seen them. Ratios are within a repeat.

All tools have the same model, precision, prompts, stop rule and threads, and the best of the batch
sizes in workloads.py. The slow ones get a part of each repeat's questions.

- The loop makes a greedy call, and one for the samples.
- LM-Polygraph runs once, and only samples.
- llama.cpp, unquantised and with its prompt cache, writes eleven answers in one request, and gives
  no hidden states.

"The limit" is the time of the distinct tokens' matrix products, in every layer, at the machine's rate
on one large product. Its ratio to ours is our share of the peak. The whole takes about 70 minutes.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import torch
from commands import watch
from peers import llama_cpp, polygraph
from peers.generate import Generate
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from workloads import Workload, workloads

from inside_ray import eigenscore
from inside_ray.backends.registry import sampler_settings
from inside_ray.config.load import build_config, changed
from inside_ray.config.presets import PRESETS
from inside_ray.config.schema import Model
from inside_ray.data.sources import read_rows
from inside_ray.models.loading import load
from inside_ray.models.packing import pack_layers, packed
from inside_ray.models.shape import shape_of
from inside_ray.sampling.clipping import percentile_bounds
from inside_ray.sampling.request import Decoding
from inside_ray.sampling.sampler import Sampler

Times = dict[str, list[float]]  # seconds a question, by contender and repeat


def each(work: Callable[[list[Any]], object], items: list[Any]) -> float:
    started = time.perf_counter()
    work(items)
    return (time.perf_counter() - started) / len(items)


def spaced(items: list[Any], count: int) -> list[Any]:
    return [items[int((at + 0.5) * len(items) / count)] for at in range(min(count, len(items)))]


def fastest(name: str, sizes: tuple[int, ...], timed: Callable[[int, int], float], repeats: int) -> Times:
    """The first repeat chooses the size."""
    first = {size: timed(size, 0) for size in sizes}
    best = min(first, key=first.__getitem__)
    print(name, "by size:", first, file=sys.stderr)
    return {f"{name} ({best} at once)": [first[best], *(timed(best, at) for at in range(1, repeats))]}


def matrix_rate(model: Any) -> float:
    """Operations a second, by the faster of PyTorch's kernels, on a product that suits them."""
    layers = torch.nn.Sequential(torch.nn.Linear(2048, 2048, bias=False)).to(model.device, model.dtype)
    rows = torch.randn(2048, 2048).to(model.device, model.dtype)
    layers.requires_grad_(False)

    def seconds() -> float:
        return min(each(lambda _: layers(rows)[0, 0].item(), [0]) for _ in range(8))

    plain = seconds()
    pack_layers(layers)
    return 2 * 2048**3 / min(plain, seconds())


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.arguments, self.gguf = arguments, scratch / "model.gguf"
        self.plain, self.tokenizer = load(AutoModelForCausalLM, Model(name=arguments.model))
        on_gpu = self.plain.device.type == "cuda"
        self.model = self.plain if on_gpu else packed(load(AutoModelForCausalLM, Model(name=arguments.model))[0])
        self.generate, self.rate = Generate(self.plain, self.tokenizer), matrix_rate(self.plain)
        self.shape = shape_of(self.plain.config.to_dict())
        device = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} threads"
        print(f"{arguments.model}, {self.plain.dtype}, {device}, {self.rate / 1e9:.0f} GFLOPS")
        if arguments.llama_server:
            llama_cpp.convert(self.plain, self.tokenizer, self.gguf)

    def run(self, load: Workload) -> Times:
        count = (self.arguments.rows or load.ours) * self.arguments.scale
        repeats = self.arguments.repeats
        settings = {"model.name": self.arguments.model, "limit": count * repeats, "batch_size": count} | load.settings
        self.config = build_config(settings)
        rows = list(read_rows(self.config.data, limit=self.config.limit))
        self.batches = [rows[at : at + count] for at in range(0, len(rows), count)]
        self.requests = [list(map(self.sampler().request, batch)) for batch in self.batches]
        times, skipped = self.ours(), self.arguments.skip
        if "greedy" not in skipped:
            times |= self.greedy()
        if "generate" not in skipped:
            times |= self.transformers(load)
        if load.name == "NQ" and "clipping" not in skipped:
            times |= self.clipped()
        if load.name in ("NQ", "CoQA") and repeats > 1 and "ray" not in skipped:
            run = watch("eval", *(f"{key}={value}" for key, value in settings.items()), "detectors=eigenscore")
            # Beside the library's own time for the same batches, which leave out the first.
            times["ours, through Ray"] = [run.steady_seconds(1) / np.mean(times["ours"][1:]) * times["ours"][0]]
            overhead = run.seconds - run.cost["sampling_seconds"]
            print(f"\n{load.name}: start-up and reporting {overhead:.0f} s; sampler {run.peak_gb['Sampler']:.2f} GB")
        return times | self.llama(load) | self.polygraph(load)

    def sampler(self, **settings: Any) -> Sampler:
        return Sampler(sampler_settings(changed(self.config, settings)), self.model, self.tokenizer)

    def ours(self) -> Times:
        sampler, shape = self.sampler(), self.shape
        times: Times = {"ours": [], "the limit": []}
        for batch in self.batches:
            before, logits = sampler.engine.tokens_forwarded, []
            with self.model.lm_head.register_forward_hook(lambda *call, seen=logits: seen.append(call[2].numel())):
                times["ours"].append(each(partial(detect, sampler, None), batch))
            products = (sampler.engine.tokens_forwarded - before) * shape.linear
            times["the limit"].append(2 * (products + sum(logits) * shape.config.hidden_size) / self.rate / len(batch))
        self.print_tokens("ours", sampler)
        return times

    def greedy(self) -> Times:
        alone = self.sampler()
        batches = [[replace(request, decodings=(Decoding(),), embed=False) for request in own] for own in self.requests]
        times = [each(alone.run, batch) for batch in batches]
        self.print_tokens("greedy answers alone", alone)
        return {"ours, greedy answers alone": times}

    def clipped(self) -> Times:
        calibration = self.sampler().answer(self.batches[0][:32], activations=True)
        bounds = percentile_bounds(np.concatenate([one.activations for one in calibration]), 0.2)
        sampler = self.sampler(**{"clipping.source": "bank"})
        times = [each(partial(detect, sampler, bounds), batch) for batch in self.batches]
        self.print_tokens("with clipped samples too", sampler)
        return {"ours, with clipped samples too": times}

    def print_tokens(self, name: str, sampler: Sampler) -> None:
        print(f"tokens a question, {name}: {sampler.engine.tokens_forwarded / sum(map(len, self.batches)):.1f}")

    def transformers(self, load: Workload) -> Times:
        loop, scale = partial(self.generate.loop, sampling=self.config.sampling), self.arguments.scale
        times = {"`generate` loop": [each(loop, spaced(own, self.arguments.loop_rows)) for own in self.requests]}
        if not load.batched or "batched" in self.arguments.skip:
            return times

        def timed(size: int, repeat: int) -> float:
            chosen = spaced(self.requests[repeat], max(load.batched) * scale)
            return each(partial(self.generate.batched, size=size), chosen)

        return times | fastest("batched greedy", tuple(n * scale for n in load.batched), timed, len(self.requests))

    def llama(self, load: Workload) -> Times:
        if not (self.arguments.llama_server and load.llama):
            return {}

        def timed(clients: int, repeat: int) -> float:
            sampling, requests = self.config.sampling, self.requests[repeat][: load.llama * self.arguments.scale]
            with llama_cpp.serving(self.arguments.llama_server, self.gguf, clients, sampling.k + 1) as server:
                check = self.requests[repeat - 1][-1]  # it warms the server up, with any header that prompts share
                (ours,) = self.sampler().run([replace(check, decodings=(Decoding(),), max_new_tokens=4)])
                theirs = server.ask(replace(check, max_new_tokens=4), temperature=0)["content"].strip()
                if theirs != ours.completions[0].text:
                    print(f"llama.cpp says {theirs!r}, not {ours.completions[0].text!r}", file=sys.stderr)
                return each(partial(server.answer, sampling=sampling), requests)

        return fastest("llama.cpp", load.llama_clients, timed, len(self.requests))

    def polygraph(self, load: Workload) -> Times:
        """Once: it is the slowest by far."""
        if not (self.arguments.polygraph and load.polygraph):
            return {}
        sizes = tuple(n * self.arguments.scale for n in load.polygraph[: self.arguments.polygraph_sizes])
        requests = self.requests[0]
        seconds = polygraph.ask(
            self.arguments.polygraph,
            "seconds",
            model=self.arguments.model,
            dtype=str(self.plain.dtype).removeprefix("torch."),
            threads=torch.get_num_threads(),
            sampling=self.config.sampling.model_dump(include={"k", "temperature", "top_k", "top_p"}),
            batches=[[self.tokenizer.decode(one.prompt) for one in spaced(requests, size)] for size in sizes],
            limit=requests[0].max_new_tokens,
        )
        return fastest("LM-Polygraph", sizes, lambda size, _: seconds[sizes.index(size)] / size, 1)


def detect(sampler: Sampler, bounds: Any, rows: list[Any]) -> None:
    for one in sampler.answer(rows, bounds):
        for samples in filter(None, (one.generation.samples, one.generation.clipped)):
            eigenscore([embedding for sample in samples for embedding in sample.embeddings.values()])


def with_random_weights(preset: str, tokenizer_of: str, folder: Path) -> str:
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_of)
    config = AutoConfig.for_model(**PRESETS[preset].shape | {"vocab_size": len(tokenizer)})
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs=3, help="NQ, CoQA and SAMSum: names or files")
    parser.add_argument("--model", default=Model().name)
    parser.add_argument("--random", choices=PRESETS, help="this shape, with random weights and the model's tokenizer")
    parser.add_argument("--polygraph", metavar="PYTHON", help="of an environment with lm-polygraph==0.7.0")
    parser.add_argument("--polygraph-sizes", type=int, help="try only this many of its batch sizes")
    parser.add_argument("--llama-server", metavar="PROGRAM")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rows", type=int, help="in each of our batches; the commands' default is 256")
    parser.add_argument("--loop-rows", type=int, default=2, help="in each repeat")
    parser.add_argument("--scale", type=int, default=1, help="this many times the questions, as for a GPU")
    parser.add_argument("--skip", nargs="+", default=[], choices=["greedy", "generate", "batched", "clipping", "ray"])
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.random:
            arguments.model = with_random_weights(arguments.random, arguments.model, Path(scratch, "random"))
        bench = Bench(arguments, Path(scratch))
        for workload in workloads(*arguments.data, Path(scratch)):
            if arguments.only and workload.name not in arguments.only:
                continue
            times = bench.run(workload)
            print(json.dumps(times), file=sys.stderr)
            print(f"\n| {workload.name} | s a question | times ours | lowest | highest |\n|---|---|---|---|---|")
            for name, seconds in times.items():
                ratios = [theirs / ours for theirs, ours in zip(seconds, times["ours"], strict=False)]
                figures = (geometric_mean(seconds), geometric_mean(ratios), min(ratios), max(ratios))
                print(f"| {name} | {' | '.join(f'{figure:.3g}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main()

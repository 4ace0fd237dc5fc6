"""llama.cpp's server on a LLaMA model with a byte-level tokenizer, unquantised. It needs `pip install gguf`."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib import request as http

import torch

from inside_ray.config.schema import Sampling
from inside_ray.sampling.request import Request


def convert(model: Any, tokenizer: Any, path: Path) -> None:
    import gguf

    shape, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(shape.num_hidden_layers)
    writer.add_context_length(shape.max_position_embeddings)
    writer.add_embedding_length(shape.hidden_size)
    writer.add_feed_forward_length(shape.intermediate_size)
    writer.add_head_count(shape.num_attention_heads)
    writer.add_head_count_kv(shape.num_key_value_heads)
    writer.add_layer_norm_rms_eps(shape.rms_norm_eps)
    writer.add_rope_freq_base(shape.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    tokens = range(shape.vocab_size)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(tokens)))
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if at in tokenizer.added_tokens_decoder else kinds.NORMAL for at in tokens])
    writer.add_token_merges(list(map(" ".join, json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"])))
    writer.add_eos_token_id(tokenizer.eos_token_id)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.chat_template)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, shape.num_hidden_layers)
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # its rotary embedding pairs neighbours, not halves
            weight = weight.unflatten(0, (-1, 2, shape.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        kind = torch.float32 if weight.ndim == 1 or weight.dtype == torch.float32 else torch.float16
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weight.detach().to("cpu", kind).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Server:
    def __init__(self, port: int, clients: int) -> None:
        self.url, self._clients = f"http://127.0.0.1:{port}", clients

    def call(self, route: str, body: Any = None) -> Any:
        sent = http.Request(self.url + route, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
        with http.build_opener(http.ProxyHandler({})).open(sent) as reply:
            return json.load(reply)

    def ask(self, request: Request, **options: Any) -> Any:
        ends = {"n_predict": request.max_new_tokens, "stop": request.stop}
        return self.call("/completion", {"prompt": request.prompt, "cache_prompt": True, "min_p": 0, **ends, **options})

    def answer(self, requests: list[Request], sampling: Sampling) -> None:
        """All K + 1 answers are samples of one request, which lets the server read their prompt once."""
        draws = sampling.model_dump(include={"temperature", "top_k", "top_p"})
        order = {"samplers": ["top_k", "temperature", "top_p"]}
        with ThreadPoolExecutor(self._clients) as pool:
            replies = list(pool.map(lambda one: self.ask(one, n_cmpl=sampling.k + 1, **draws, **order), requests))
        assert all(len(reply) == sampling.k + 1 for reply in replies)


@contextmanager
def serving(program: str, weights: Path, clients: int, answers: int) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --offline -t {torch.get_num_threads()} -c 16384 --kv-unified"
    command = [program, "-m", str(weights), *options.split(), "-np", str(clients * answers)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            server, ready = Server(port, clients), False
            while not ready:
                assert process.poll() is None, f"{program} did not start"
                time.sleep(0.2)
                with suppress(OSError):
                    ready = server.call("/health")
            yield server
        finally:
            process.terminate()

"""The openai client, LangChain and LlamaIndex ask a guarding server, with llama.cpp behind it.

python benchmarks/chat_clients.py --clients ENV/bin/python --llama-server llama-server

ENV has langchain-openai and llama-index-llms-openai-like. Without --gguf, this one needs gguf.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from peers import llama_cpp
from serving import server
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMA_INDEX_EMPTY = "Empty Response"  # its own words for an answer with no text
NO_TELEMETRY = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", required=True, help="the Python that has the clients")
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--gguf", type=Path, help=f"default: one is made of {MODEL}")
    parser.add_argument("--tagger", default="grounded")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        weights = arguments.gguf or Path(scratch, "model.gguf")
        if not weights.exists():
            llama_cpp.convert(
                AutoModelForCausalLM.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL), weights
            )
        kept = Path(scratch, "exchanges.jsonl")
        guarding = ("--tagger", arguments.tagger, "serve.routes=chat", "serve.on_flag=drop", f"serve.exchanges={kept}")
        with (
            llama_cpp.serving(arguments.llama_server, weights, 1, 1) as model,
            server(f"api.base_url={model.url}/v1", *guarding) as (url, _),
        ):
            command = [arguments.clients, str(Path(__file__).parent / "peers" / "chat_clients.py"), f"{url}/v1"]
            received = json.loads(subprocess.check_output(command, env=os.environ | NO_TELEMETRY))
        exchanges = list(map(json.loads, kept.read_text().splitlines()))
    for (client, text), exchange in zip(received, exchanges, strict=True):
        print(f"{client}\n  the model wrote: {exchange['answer']!r}\n  the client got:  {text!r}")
        assert text.removesuffix(LLAMA_INDEX_EMPTY).strip() == exchange["sent"].strip()


if __name__ == "__main__":
    main()

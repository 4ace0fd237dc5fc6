"""Asks the base URL in its argument as each client's own manual does, and prints the answers as JSON."""

import json
import sys

from langchain_openai import ChatOpenAI
from llama_index.core import get_response_synthesizer
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.llms.openai_like import OpenAILike
from openai import OpenAI

PASSAGES = ["The library opens at 9 am on weekdays.", "It is closed on Sundays."]
QUESTIONS = ["Is the library closed on Sundays?", "When does the library open?", "Who founded the library?"]
ASKED = {"model": "any", "temperature": 0, "max_tokens": 48}


def answers(url: str, question: str) -> dict[str, str]:
    messages = [{"role": "system", "content": "\n".join(PASSAGES)}, {"role": "user", "content": question}]
    create = OpenAI(base_url=url, api_key="none").chat.completions.create
    langchain = ChatOpenAI(base_url=url, api_key="none", **ASKED)
    llama_index = OpenAILike(api_base=url, api_key="none", is_chat_model=True, **ASKED)
    nodes = [NodeWithScore(node=TextNode(text=passage)) for passage in PASSAGES]

    def synthesized(streaming: bool) -> str:
        return str(get_response_synthesizer(llama_index, streaming=streaming).synthesize(question, nodes))

    return {
        "openai": create(messages=messages, **ASKED).choices[0].message.content,
        "openai, streamed": "".join(
            choice.delta.content or ""
            for chunk in create(messages=messages, stream=True, **ASKED)
            for choice in chunk.choices
        ),
        "LangChain": langchain.invoke(messages).content,
        "LangChain, streamed": "".join(chunk.content for chunk in langchain.stream(messages)),
        "LlamaIndex": synthesized(streaming=False),
        "LlamaIndex, streamed": synthesized(streaming=True),
    }


if __name__ == "__main__":
    print(json.dumps([pair for question in QUESTIONS for pair in answers(sys.argv[1], question).items()]))

"""Talks to Wardroom through the official Python SDKs, and prints what they gave as JSON."""

import json
import os

from anthropic import Anthropic
from openai import OpenAI

URL, TOKEN = os.environ["WARDROOM_URL"], os.environ["WARDROOM_TOKEN"]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
QUESTION = {"role": "user", "content": "Weather?"}

# Strict validation makes the SDKs check each answer and event against their own types.
options = {"api_key": TOKEN, "max_retries": 0, "_strict_response_validation": True}
openai = OpenAI(base_url=f"{URL}/v1", **options)
anthropic = Anthropic(base_url=URL, **options)


def weather(arguments):
    return f"cold in {arguments['city']}"


def chat(model, streamed):
    messages = [QUESTION]
    tool = {"name": "weather", "parameters": SCHEMA, "strict": True}
    body = {
        "model": model,
        "messages": messages,
        "tools": [{"type": "function", "function": tool}],
    }
    while True:
        if streamed:
            with openai.chat.completions.stream(
                **body, stream_options={"include_usage": True}
            ) as stream:
                answer = stream.get_final_completion()
        else:
            answer = openai.chat.completions.create(**body)
        message = answer.choices[0].message
        if not message.tool_calls:
            return message.content, answer.usage.completion_tokens
        messages.append(message)
        for call in message.tool_calls:
            result = weather(json.loads(call.function.arguments))
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "content": result}
            )


def responses(model, streamed):
    items = [QUESTION]
    tool = {"type": "function", "name": "weather", "parameters": SCHEMA, "strict": True}
    body = {"model": model, "input": items, "tools": [tool]}
    while True:
        if streamed:
            with openai.responses.stream(**body) as stream:
                answer = stream.get_final_response()
        else:
            answer = openai.responses.create(**body)
        calls = [item for item in answer.output if item.type == "function_call"]
        if not calls:
            return answer.output_text, answer.usage.output_tokens
        items.extend(answer.output)
        for call in calls:
            result = weather(json.loads(call.arguments))
            items.append(
                {
                    "type": "function_call_output",
                    "call_id": call.call_id,
                    "output": result,
                }
            )


def messages(model, streamed):
    history = [QUESTION]
    tool = {"name": "weather", "input_schema": SCHEMA}
    body = {"model": model, "max_tokens": 100, "messages": history, "tools": [tool]}
    while True:
        if streamed:
            with anthropic.messages.stream(**body) as stream:
                answer = stream.get_final_message()
        else:
            answer = anthropic.messages.create(**body)
        if answer.stop_reason != "tool_use":
            return answer.content[0].text, answer.usage.output_tokens
        calls = [block for block in answer.content if block.type == "tool_use"]
        results = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": weather(call.input),
            }
            for call in calls
        ]
        history += [
            {"role": "assistant", "content": answer.content},
            {"role": "user", "content": results},
        ]


models = sorted(model.id for model in openai.models.list())
report = {
    "turns": [
        caller(model, streamed)
        for caller in (chat, responses, messages)
        for model in models
        for streamed in (False, True)
    ],
    "models": [models, sorted(model.id for model in anthropic.models.list())],
    "vector": openai.embeddings.create(
        model="chat", input="Hi", encoding_format="float"
    )
    .data[0]
    .embedding,
    "tokens": anthropic.messages.count_tokens(
        model="messages", messages=[QUESTION]
    ).input_tokens,
}
print(json.dumps(report))

"""A chat through the official package, which prints what it was given."""

import json
import os

import openai

client = openai.OpenAI(base_url=os.environ["CARAVAN_URL"] + "/v1", api_key=os.environ["CARAVAN_KEY"])
seen = {"models": [model.id for model in client.models.list()]}

messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Look at Lisbon"}]
first = client.chat.completions.create(model="claude", messages=messages, temperature=0.2)
seen["first"] = first.model_dump()

messages += [first.choices[0].message, {"role": "user", "content": [{"type": "text", "text": "Book it"}]}]
with client.chat.completions.stream(model="claude", messages=messages, stream_options={"include_usage": True}) as stream:
    seen["second"] = stream.get_final_completion().model_dump()

seen["errors"] = []
for caller, model, is_stream in [
    (client.with_options(api_key="wrong"), "claude", False),
    (client, "gpt-4o", False),
    (client, "claude", False),
    (client, "claude", True),
]:
    try:
        list(caller.chat.completions.create(model=model, messages=messages[1:2], stream=is_stream))
    except openai.APIError as error:
        seen["errors"].append(f"{type(error).__name__} {error.code}")

print(json.dumps(seen))

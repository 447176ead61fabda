"""Generated conversations, and images, to render."""

import base64
import io
import json
import random

from PIL import Image

TEXTS = [
    *[
        "Good evening",
        "Name a fruit",
        "  two  spaces\n\nand lines\n",
        "naïve café",
        "渡轮九点出发。",
    ],
    *["هل غادرت العبارة؟", "नाव नौ बजे जाती है।", "🙂 {{ x }} {% if %}", 'say "hi" \\ <b>', "3.14\t"],
]


def image(colour, size=(96, 64)):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, "PNG")
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": url}}


IMAGE = image("red")


def conversations(count):
    """Keyword arguments for `render`."""
    return [_conversation(random.Random(seed)) for seed in range(count)]


def _conversation(draw):
    def content():
        if draw.random() < 0.6:
            return draw.choice(TEXTS)
        return [{"type": "text", "text": text} for text in draw.sample(TEXTS, draw.randint(1, 3))]

    def tool(name):
        fields = {"why": {"type": "string", "description": draw.choice(TEXTS)}, "answer": {}}
        optional = {"parameters": {"type": "object", "properties": fields}, "description": "é"}
        kept = {key: value for key, value in optional.items() if draw.random() < 0.8}
        return {"function": {**kept, "name": name}, "type": "function"}

    rules = draw.choice([[], [], ["system"], ["system"], ["developer"], ["system", "developer"]])
    messages = [{"role": role, "content": content()} for role in rules]
    for turn in range(draw.randint(0, 3)):
        messages.append({"role": "user", "content": content()})
        if draw.random() < 0.5:
            arguments = json.dumps({"why": draw.choice(TEXTS), "answer": turn})
            function = {"name": "look_up", "arguments": arguments}
            call = {"id": f"call{turn}", "type": "function", "function": function}
            said = draw.choice(["Let me see.", content()])
            messages.append({"role": "assistant", "content": said, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": content()})
        messages.append({"role": "assistant", "content": content()})
    messages.append({"role": "user", "content": content()})
    arguments = [None, {"enable_thinking": False}, {"documents": [{"text": "Une poire."}]}]
    return {
        "messages": messages,
        "tools": [tool(name) for name in ("look_up", "book")[: draw.randint(0, 2)]] or None,
        "chat_template_kwargs": draw.choice([*arguments, {"add_generation_prompt": False}]),
    }

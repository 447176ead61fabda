"""Small chat templates, each with a trait of a real family, and a model that follows a script."""

from functools import cache

from tokenizers import Tokenizer

from pickcite.prompts.vocabulary import HubVocabulary
from tests.fakes import byte_tokenizer
from tests.tools import models

SPECIAL = ["<|channel|>", "<|text|>", "<|pause|>", "<|muse>", "<muse|>", "[THINK]", "[/THINK]"]
_CALL = "{{ c.name }}<|args|>{{ c.arguments | tojson }}"


def _template(reply="\n{{ m.content }}", prompt="\n", before=""):
    return (
        f"{before}{{% if tools %}}<|start|>tools\n{{{{ tools | tojson }}}}<|end|>{{% endif %}}"
        "{% for m in messages %}<|start|>{{ m.role }}"
        f"{{% if m.role == 'assistant' %}}{reply}{{% else %}}\n{{{{ m.content }}}}{{% endif %}}"
        "<|end|>{% endfor %}"
        f"{{% if add_generation_prompt %}}<|start|>assistant{prompt}{{% endif %}}"
    )


_CALLS = "{% for c in m.tool_calls %}<|calls|>" + _CALL + "{% endfor %}"
TEMPLATES = {
    "plain": _template("\n{{ m.content }}" + _CALLS),
    "channels": _template(
        "{% if m.thinking %}<|channel|>notes<|text|>{{ m.thinking }}<|pause|><|start|>assistant"
        "{% endif %}{% for c in m.tool_calls %} to=" + _CALL + "{% else %}"
        "<|channel|>final<|text|>{{ m.content }}{% endfor %}",
        prompt="",
    ),
    "leading space": _template(": {{ m.content }}" + _CALLS, prompt=":"),
    "opens a thought": _template("\n{{ m.content }}" + _CALLS, prompt="\n<think>\n"),
    "shows an empty thought": _template(
        "\n<think>{{ m.reasoning_content }}</think>{{ m.content }}" + _CALLS, prompt="\n<think>"
    ),
    "thinks before calls only": _template(
        "\n{% if m.tool_calls and m.reasoning %}<|muse>thought\n{{ m.reasoning }}\n<muse|>"
        "{% endif %}{{ m.content }}" + _CALLS,
        prompt="\n{% if not enable_thinking %}<|muse>thought\n<muse|>{% endif %}",
    ),
    "is told to think": _template(before="Think between [THINK] and [/THINK] first."),
}

_REFUSE = "{{ refuse() }}"
_TURNS = "{% for m in messages %}%s<|start|>{{ m.role }}\n{{ m.content }}<|end|>%s{% endfor %}"


def _rejecting(condition):
    check = "{% set last = loop.previtem.role if not loop.first else 'system' %}"
    return _TURNS.replace("%s", f"{check}{{% if {condition} %}}{_REFUSE}{{% endif %}}", 1).replace(
        "%s", ""
    )


def _dropping(condition):
    return _TURNS.replace("%s", f"{{% if not ({condition}) %}}", 1).replace("%s", "{% endif %}")


HISTORIES = {
    "drops later rules": _dropping("m.role == 'system' and not loop.first"),
    "drops all rules": _dropping("m.role == 'system'"),
    "rejects rules": _rejecting("m.role == 'system'"),
    "rejects repeated roles": _rejecting("m.role == last and not loop.first"),
    "is strict": _rejecting(
        "last + m.role in ('tooluser', 'useruser', 'systemassistant', 'assistantassistant') "
        "or (m.role == 'system' and not loop.first)"
    ),
}
NO_REPLIES = _dropping("m.role == 'assistant'")


@cache
def vocabulary():
    tokenizer = Tokenizer.from_str(byte_tokenizer().to_str())
    tokenizer.add_special_tokens([*models.SPECIAL, *SPECIAL])
    return HubVocabulary(tokenizer)


def renderer(source):
    return models.jinja_renderer(source, vocabulary())


class Scripted(models.ScriptedModel):
    """It follows the first of its scripts that the reply has not left."""

    reply_start = "<|end|><|start|>assistant"
    special = (*models.SPECIAL, *SPECIAL)

    def __init__(self, family, *scripts):
        super().__init__("tagged", "")
        self.renderer, self._scripts = renderer(TEMPLATES[family]), scripts

    def _ahead(self, token_ids):
        for script in self._scripts:
            self.script = lambda prompt, script=script: script
            if ahead := super()._ahead(token_ids):
                return ahead
        return None

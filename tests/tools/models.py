"""Chat templates with the traits of real families, and a model that follows a script."""

import json
import math
from functools import cache

import jinja2.sandbox
import xgrammar
from tokenizers import Tokenizer

from pickcite import InputError
from pickcite.engines import Delta, Engine, Reading, Usage
from pickcite.engines.schemas.grammar import to_grammar
from pickcite.prompts import Renderer
from pickcite.prompts.vocabulary import HubVocabulary
from tests.fakes import byte_tokenizer

END = "<|end|>"
_TOOLS = "{% if tools %}<|start|>tools\n{{ tools | tojson }}%s<|end|>{% endif %}"
_TURNS = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}"
    "{% set calls = m.tool_calls or [] %}%s<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
_JSON = '{"name": "{{ c.name }}", "arguments": {{ c.arguments | tojson }}}'


def _template(calls, description=""):
    return _TOOLS.replace("%s", description) + _TURNS.replace("%s", calls)


def _each(call, between=""):
    joint = "{% if not loop.last %}" + between + "{% endif %}"
    return "{% for c in calls %}" + call + joint + "{% endfor %}"


def _pairs(pair, between=""):
    joint = "{% if not loop.last %}" + between + "{% endif %}"
    return "{% for k, v in c.arguments.items() %}" + pair + joint + "{% endfor %}"


_RAW = "{{ v if v is string else v | tojson }}"
TEMPLATES = {
    "tagged": _template(_each(f"<call>\n{_JSON}\n</call>", "\n")),
    "described": _template(
        "", '\nCall like this:\n<call>\n{"name": <name>, "arguments": <json>}\n</call>'
    ),
    "single": _template("{{ refuse() if calls | length > 1 else '' }}" + _each(_JSON)),
    "listed": _template("{% if calls %}<|calls|>[" + _each(_JSON, ", ") + "]{% endif %}"),
    "special": _template(_each("<|calls|>{{ c.name }}<|args|>{{ c.arguments | tojson }}")),
    "xml": _template(
        _each("<call><to={{ c.name }}>\n" + _pairs("<arg={{ k }}>" + _RAW + "</arg>\n") + "</call>")
    ),
    "delimited": _template(
        _each(
            "<call>{{ c.name }}("
            + _pairs("{{ k }}:{{ '<|q|>' ~ v ~ '<|q|>' if v is string else v | tojson }}", ",")
            + ")</call>"
        )
    ),
    "closed by a token": _template(
        _each("<call>{{ c.name }}" + _pairs("<|args|>{{ k }}=" + _RAW + "<|q|>") + "</call>")
    ),
    "pythonic": _template(
        "{% if calls %}<call>"
        + _each("{{ c.name }}(" + _pairs("{{ k }}={{ v | tojson }}", ", ") + ")", "\n")
        + "</call>{% endif %}"
    ),
}
SPECIAL = ["<|start|>", END, "<|calls|>", "<|args|>", "<|q|>"]


@cache
def vocabulary():
    tokenizer = Tokenizer.from_str(byte_tokenizer().to_str())
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.add_tokens(["<call>", "</call>"])
    return HubVocabulary(tokenizer)


def renderer(family, context=100_000):
    return jinja_renderer(TEMPLATES[family], vocabulary(), context)


def jinja_renderer(source, words, context=100_000):
    environment = jinja2.sandbox.SandboxedEnvironment()
    environment.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    compiled = environment.from_string(source)

    def flat(call):
        arguments = json.loads(call["function"]["arguments"])
        return {**call, **call["function"], "arguments": arguments}

    def template(messages, tools, kwargs):
        turns = [{**m, "tool_calls": list(map(flat, m.get("tool_calls", ())))} for m in messages]
        try:
            return compiled.render(
                messages=turns, tools=tools, **{"add_generation_prompt": True} | kwargs
            )
        except jinja2.TemplateError as error:
            raise InputError(str(error)) from error

    return Renderer(template, words, context)


@cache
def _compiler():
    info = xgrammar.TokenizerInfo([b"a", b"<end>"], stop_token_ids=[1])
    return xgrammar.GrammarCompiler(info, max_threads=1)


class ScriptedModel(Engine):
    """Means to write `script(prompt)`, and does so as far as a grammar and the biases let it.

    It fails the test if we write anything for it that it would not have written itself.
    """

    reply_start = "<|start|>assistant\n"
    special = SPECIAL

    def __init__(self, family, script, context=100_000):
        super().__init__("scripted", renderer(family, context))
        self.script = script if callable(script) else lambda prompt: script
        self.prompts = []

    def _ahead(self, token_ids):
        """The rest of the script, or None if the reply has left it."""
        prompt, _, reply = self.renderer.vocabulary.decode(token_ids).rpartition(self.reply_start)
        self.prompts += [prompt] * (prompt not in self.prompts)
        meant = self.script(prompt) + END
        return (
            self.renderer.vocabulary.encode(meant[len(reply) :])
            if meant.startswith(reply)
            else None
        )

    async def _read(self, reads, scheduling):
        readings = []
        for read in reads:
            ids = [*read.prompt.token_ids, *read.reply]
            top = (self._ahead(ids) or self.renderer.vocabulary.encode("?"))[0]
            logprobs = tuple(math.log(0.999 if label == top else 1e-4) for label in read.labels)
            readings.append(Reading(logprobs, top, Usage(len(ids), 1, None)))
        return readings

    async def _generate(self, prompt, sampling, constraint, scheduling):
        ahead, decode = self._ahead(prompt.token_ids), self.renderer.vocabulary.decode
        assert ahead, f"The model would not have written {decode(prompt.token_ids)[-200:]!r}"
        rules = constraint and _compiler().compile_grammar(to_grammar(constraint, "xgrammar"))
        grammar = rules and xgrammar.GrammarMatcher(rules)
        for count, token in enumerate(ahead, 1):
            text = decode([token])
            assert sampling.logit_bias.get(token, 0) >= 0 or grammar, f"{text} is banned"
            if text == END or (
                grammar and (text in self.special or not grammar.accept_string(text))
            ):
                assert not grammar or grammar.accept_token(1), f"The grammar keeps out {text!r}"
                yield Delta("", (), "stop", Usage(len(prompt.token_ids), count, None))
                return
            if text in (sampling.stop or ()) and text not in self.special:
                yield Delta("", (token,), "stop_string")
                return
            reason = "length" if count == sampling.max_tokens else None
            yield Delta("" if text in self.special else text, (token,), reason)
            if reason:
                return

    def _close(self):
        pass

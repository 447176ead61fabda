"""Say what works with a model or a server, and how to mend what does not."""

import argparse
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from statistics import fmean

from pickcite import concurrency
from pickcite.cli import options, terminal
from pickcite.decisions import Question, Reader
from pickcite.engines import Engine, Read, Sampling
from pickcite.engines.server.engine import ServerEngine
from pickcite.engines.server.messages import MessageServer
from pickcite.errors import PickciteError
from pickcite.prompts import TokenizedPrompt
from pickcite.prompts.estimates import UNKNOWN_CONTEXT
from pickcite.tools.formats import template_of

_NO_THINKING = {"enable_thinking": False}
_TOPIC = Question.choice(
    "What is the input about?", {"weather": None, "cooking": None, "football": None}
)
_PLAIN = {
    "Will it rain tomorrow?": "weather",
    "How long do I boil an egg?": "cooking",
    "Who scored the winning goal?": "football",
    "A storm is coming from the west.": "weather",
    "This soup needs more salt.": "cooking",
    "The referee gave a penalty.": "football",
}
_LOW_MASS = 0.5
_WRITTEN = 12


@dataclass(frozen=True)
class _Finding:
    about: str
    found: str
    cure: str | None = None
    """None where all is well."""
    is_a_limit: bool = False
    """Whether this kind of server or install never does it, so that nothing is broken."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)


def run(arguments: argparse.Namespace) -> int:
    engine = options.source(arguments).get()
    kind = f"{engine.kind} at " if isinstance(engine, ServerEngine) else ""
    terminal.show(f"{engine.model}, {kind}{engine.address or engine.precision}")
    checks = [_decisions]
    if isinstance(engine, MessageServer):
        checks = [_abilities, _schemas, _decisions, _checking, _memory]
    elif engine.decider is None:
        checks = [_template, _grammar, _decisions, _checking, _speed, _memory]
    failed = False
    for finding in (one for check in checks for one in _caught(check, engine)):
        verdict = "no" if finding.is_a_limit else "FAIL" if finding.cure else "ok"
        terminal.show(f"{verdict:6}{finding.about:12}{finding.found}")
        if finding.cure:
            failed |= not finding.is_a_limit
            terminal.show_indented(finding.cure, 18)
    return int(failed)


def _caught(check: Callable[[Engine], Iterator[_Finding]], engine: Engine) -> Iterator[_Finding]:
    try:
        yield from check(engine)
    except PickciteError as error:  # Our errors name their cure.
        yield _Finding(check.__name__.strip("_").capitalize(), "Does not work.", str(error))


def _template(engine: Engine) -> Iterator[_Finding]:
    engine.render([{"role": "user", "content": "Hi"}])
    form = engine.renderer.reply_form(_NO_THINKING)
    lead = form.no_thought + form.header + form.space
    yield _Finding("Replies", f"Start after {lead!r}." if lead else "Start where the prompt ends.")
    thinking = form.thinking or engine.renderer.reply_form({"enable_thinking": True}).thinking
    when = "Always, except in decisions" if form.always_thinks else "With enable_thinking"
    yield _Finding("Thoughts", f"{when}; ended by {thinking.end}." if thinking else "None.")
    roles = ["system", "system", "user", "user", "assistant", "system", "user"]
    engine.render([{"role": role, "content": "Hi"} for role in roles])
    yield _Finding("Histories", "Several system messages and repeated roles are shown whole.")
    calls = template_of(engine).calls
    own = calls and f"In its own format, {'several' if calls.ending.next_call else 'one'} a reply."
    yield _Finding("Tool calls", own or "The template has no format, so they are asked in words.")


def _grammar(engine: Engine) -> Iterator[_Finding]:
    word = secrets.token_hex(2)
    prompt = engine.render([{"role": "user", "content": "Hi"}], chat_template_kwargs=_NO_THINKING)
    stream = engine.generate(prompt, Sampling(max_tokens=16), constraint={"const": word})
    if (text := "".join(delta.text for delta in stream).strip()) == f'"{word}"':
        yield _Finding("Grammar", f"Enforced, by {engine.grammar_backend}.")
    else:
        cure = "Make sure that every replica and gateway passes the grammar on."
        yield _Finding("Grammar", f"Not enforced: it wrote {text!r}.", cure)


def _abilities(engine: Engine) -> Iterator[_Finding]:
    assert isinstance(engine, MessageServer)
    yield _Finding("Chat", "It takes only messages, and applies its own template.")
    if engine.judge:
        yield _Finding("Logprobs", f"It shows the top {engine.top}, and decisions go by those.")
        yield _Finding("Citations", "No grammar binds them. Each marker comes from the check.")
    else:
        cure = "Pass a verifier=, or --verifier with an entailment model's name."
        yield _Finding("Citations", "It cannot check its own claims.", cure)
    cure = "These, logit_bias and max_sentence_tokens need llama.cpp, vLLM or SGLang."
    yield _Finding("Token ids", "So no extraction, exact token counts or grammars.", cure, True)


def _schemas(engine: Engine) -> Iterator[_Finding]:
    assert isinstance(engine, MessageServer)
    if engine.grammar_fault:
        yield _Finding("Schemas", "Not enforced.", engine.grammar_fault)
    else:
        yield _Finding("Schemas", "Enforced. Tool calls are asked in words, one a reply.")


def _decisions(engine: Engine) -> Iterator[_Finding]:
    reader = Reader(engine, "names_raw")
    asked = concurrency.gather(reader.ask(text, [_TOPIC]) for text in _PLAIN)
    answers = [answer for [answer] in concurrency.run(asked)]
    right = sum(a.choice == label for a, label in zip(answers, _PLAIN.values(), strict=True))
    cure = "Use a larger instruction-tuned model, or fit the classifier on examples."
    found = f"{right} of {len(answers)} plain cases are right."
    yield _Finding("Decisions", found, cure if right < len(answers) - 1 else None)
    mass = fmean(answer.label_mass for answer in answers)
    cure = (
        "The model would rather write something else. Check that it is instruction-tuned, and "
        "that chat_template= and tokenizer= are its own."
    )
    found = f"{mass:.2f} of the model's probability goes to the options."
    yield _Finding("Label mass", found, cure if mass < _LOW_MASS else None)


def _checking(engine: Engine) -> Iterator[_Finding]:
    if find_spec("torch"):
        yield _Finding("Checking", "An entailment model can judge claims too.")
    else:
        cure = "With the `entailment` extra, far fewer false claims get a marker."
        yield _Finding("Checking", "No entailment model, as torch is not installed.", cure, True)


def _speed(engine: Engine) -> Iterator[_Finding]:
    # Random, so that no cache holds it.
    prompt = TokenizedPrompt(engine.renderer.vocabulary.encode(secrets.token_hex(64)))
    started = time.perf_counter()
    engine.read([Read(prompt, (prompt.token_ids[0],))])
    read = time.perf_counter()
    # A grammar keeps it from stopping early.
    long = {"const": secrets.token_hex(4 * _WRITTEN)}
    deltas = list(engine.generate(prompt, Sampling(max_tokens=_WRITTEN), constraint=long))
    writes = deltas[-1].usage.output_tokens / (time.perf_counter() - read)
    reads = len(prompt.token_ids) / (read - started)
    yield _Finding(
        "Speed", f"One request reads {reads:,.0f} and writes {writes:,.1f} tokens a second."
    )


def _memory(engine: Engine) -> Iterator[_Finding]:
    if engine.context_length == UNKNOWN_CONTEXT:
        cure = "To have long sources read in parts, pass max_model_len."
        yield _Finding("Memory", "It does not say how long its context is.", cure, True)
        return
    found = f"The context holds {engine.context_length:,} tokens."
    if not engine.address:
        import psutil

        found += f" This process takes {psutil.Process().memory_info().rss / 2**30:.1f} GiB."
    cure = "Five paragraphs of sources need about 2,000. Raise max_model_len, or free memory."
    yield _Finding("Memory", found, cure if engine.context_length < 2000 else None)

"""What only the weights can tell about a model, asked once as its engine opens."""

from contextlib import suppress
from dataclasses import replace

from pickcite.engines.base import Engine
from pickcite.engines.requests import Sampling
from pickcite.errors import InputError, UnsupportedError

_NO_THINKING = {"enable_thinking": False}
_ASKED = [{"role": "user", "content": "What is 17 + 26?"}]


def learn_first_words(engine: Engine) -> None:
    """Some models always open a thought, though nothing in their template says so."""
    if not engine.takes_ids:
        return
    with suppress(InputError, UnsupportedError):  # It has no template, or no room for this.
        prompt = engine.render(_ASKED, chat_template_kwargs=_NO_THINKING)
        form = engine.renderer.reply_form(_NO_THINKING)
        if form.no_thought or form.has_channels or form.is_past_a_thought:
            return
        stream = engine.generate(prompt, Sampling(max_tokens=4, seed=0))
        words = engine.renderer.vocabulary.decode([id_ for d in stream for id_ in d.token_ids])
        engine.renderer = replace(engine.renderer, first_words=words)

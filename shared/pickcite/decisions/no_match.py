"""How the model is asked whether an input fits any label at all."""

from pickcite.decisions.reads.questions import Option
from pickcite.decisions.reads.reader import Reader
from pickcite.decisions.reads.state import text_and_images
from pickcite.decisions.reads.yes_no import YesNo

NO_MATCH = Option("none_of_these", "The input fits none of the other options.", catch_all=True)

_ASKED = 'Topic: {}\n\nInput: "{}"'
_PLAIN_TOPIC = "cooking - Recipes and ingredients"
_FITS = YesNo(
    "Is the input about this topic? Answer Yes or No.",
    [_ASKED.format(_PLAIN_TOPIC, "How do I make pea soup?")],
    [_ASKED.format(_PLAIN_TOPIC, "My car will not start.")],
)


async def fits(reader: Reader, state: object, option: Option) -> float:
    """The log-odds that the state is about `option`. They are 0 where the model cannot say."""
    text, images = text_and_images(state)
    return 0.0 if images else (await _FITS.log_odds(reader, _ASKED.format(option, text)))[0] or 0.0

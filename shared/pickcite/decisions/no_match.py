"""The option that none of the labels fits, and a second opinion on it."""

from pickcite.decisions.questions import Option
from pickcite.decisions.reader import Reader
from pickcite.decisions.state import text_and_images
from pickcite.decisions.yes_no import YesNo

NO_MATCH = Option("none_of_these", "The input fits none of the other options.", catch_all=True)

MAX_LABELS_REREAD = 20
"""Among many labels, one is near enough to almost any input to pass the second read."""

_ENOUGH = 0.3
_ASKED = 'Topic: {}\n\nInput: "{}"'
_PLAIN_TOPIC = "cooking - Recipes and ingredients"
_FITS = YesNo(
    "Is the input about this topic? Answer Yes or No.",
    [_ASKED.format(_PLAIN_TOPIC, "How do I make pea soup?")],
    [_ASKED.format(_PLAIN_TOPIC, "My car will not start.")],
)


async def fits_after_all(reader: Reader, state: object, option: Option) -> float | None:
    """The probability that `option` fits, if that is enough to overrule a "none of these".

    Offered in a list, "none" wins for a quarter of the inputs that a label does fit.
    """
    text, images = text_and_images(state)
    if images or not await _FITS.is_understood(reader):
        return None
    fits, _ = await _FITS.probability(reader, _ASKED.format(option, text))
    return fits if fits is not None and fits >= _ENOUGH else None

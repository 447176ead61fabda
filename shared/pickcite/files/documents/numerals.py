"""The number of a list's item, in the styles of Word, PowerPoint, OpenDocument and CSS."""

from functools import cache
from string import ascii_lowercase
from typing import Any

_ROMAN = [*zip(
    (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
    ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
    strict=True,
)]  # fmt: skip
_ALPHABETS = {
    "letter": ascii_lowercase,
    "greek": "αβγδεζηθικλμνξοπρστυφχψω",
    "russian": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "aiueo": "アイウエオカキクケコサシスセソタチツテトナニヌネノ"
    "ハヒフヘホマミムメモヤユヨラリルレロワヲン",
    "iroha": "イロハニホヘトチリヌルヲワカヨタレソツネナラムウヰ"
    "ノオクヤマケフコエテアサキユメミシヱヒモセスン",
    "ganada": "가나다라마바사아자차카타파하",
    "ideographtraditional": "甲乙丙丁戊己庚辛壬癸",
    "decimalenclosedcircle": "".join(map(chr, range(0x2460, 0x2474))),
}
_ZEROS = {"decimalfullwidth": "０", "thainumbers": "๐", "hindinumbers": "०"}
_SPELT = {
    "cardinaltext": ("en", "spellout-numbering"),
    "ordinaltext": ("en", "spellout-ordinal"),
    "chinesecounting": ("zh", "spellout-numbering"),
    "taiwanesecounting": ("zh", "spellout-numbering"),
    "chineselegal": ("zh", "spellout-cardinal-financial"),
    "japanesecounting": ("ja", "spellout-numbering"),
    "koreancounting": ("ko", "spellout-cardinal-sinokorean"),
}
_SAME = {"1": "decimal", "a": "lowerletter", "A": "upperletter", "i": "roman", "I": "upperroman"}
_LARGEST = 4000


def numeral(number: int, style: str, repeats: bool = True) -> str | None:
    """None for a style that is not known. After z comes aa, and then bb if letters repeat."""
    name = _SAME.get(style, style).lower().replace("-", "").replace("latin", "letter")
    name = name.replace("alpha", "letter") if name.endswith("alpha") else name
    is_upper, name = "upper" in name, name.replace("upper", "").replace("lower", "")
    if name in ("decimalzero", "decimalleadingzero"):
        return f"{number:02}"
    if name in ("decimal", "decimalhalfwidth") or not 0 < number < _LARGEST:
        return str(number)
    if name == "ordinal":
        endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
        return f"{number}{endings.get(number % 10, 'th')}"
    text = ""
    if name == "roman":
        for value, letters in _ROMAN:
            text, number = text + letters * (number // value), number % value
    elif alphabet := _starting(_ALPHABETS, name):
        text = _letters(number - 1, alphabet, repeats)
    elif zero := _starting(_ZEROS, name):
        text = "".join(chr(ord(zero) + int(digit)) for digit in str(number))
    elif spelt := _starting(_SPELT, name):
        text = _speller(spelt[0]).format_number(number, ruleset_names=[spelt[1]]).text.capitalize()
    return (text.upper() if is_upper else text) or None


def _starting(table: dict[str, Any], name: str) -> Any:
    return next((value for key, value in table.items() if name.startswith(key)), None)


def _letters(index: int, alphabet: str, repeats: bool) -> str:
    rounds, letter = divmod(index, len(alphabet))
    if repeats or not rounds:
        return alphabet[letter] * (rounds + 1)
    return _letters(rounds - 1, alphabet, repeats) + alphabet[letter]


@cache
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)

"""Names, numbers, quotations and code, under a judge that would believe anything."""

import pytest

from tests.citations.scripted import checked, says

API = """To save, call `codec.dumps(data, option=codec.OPT_INDENT_2)`. It returns bytes.

```sh
sudo apt update
pip install acme-vpn
acme connect --port 443
```"""


def judged(claim, source):
    """The verdict, and the words that are not borne out."""
    answer = checked(claim, [source], says(lambda asked: True)).answer
    [found] = answer.claims
    return found.verdict, [answer.text[start:end] for start, end in found.unsupported_spans]


@pytest.mark.parametrize(
    ("claim", "source", "words"),
    [
        ("Take 25 mg a day.", "Take 2,5 mg a day.", ["25"]),
        ("Store it at 18 °C.", "Store it at −18 °C.", ["18"]),
        ("The ferry leaves at 9.50.", "The ferry leaves at 9.15.", ["9.50"]),
        ("Pass `OPT_INDENT_4` to indent.", API, ["OPT_INDENT_4"]),
        ("Save with the codec.dump() function.", API, ["codec.dump"]),
        ("Connect with --proxy.", API, ["--proxy"]),
        ("Write to help@b.org for a refund.", "Write to help@a.org for a refund.", ["help@b.org"]),
        ('The sign says "safe to drink".', "The sign says: unsafe to drink.", ["safe to drink"]),
    ],
)
def test_what_no_source_holds_fails_a_claim_and_is_named(claim, source, words):
    assert judged(claim, source) == ("contradicted", words)


@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("Take 2.5 mg a day.", "Take 2,5 mg a day."),
        ("The river is 1230 km long.", "The river is 1,230 km long."),
        ("The ferry leaves at 9:15.", "The ferry leaves at 9.15."),
        ("The ferry has 2 decks.", "The ferry has two decks."),
        ("The city has 1.2 million people.", "The city has 1,234,567 people."),
        ("Source 1 says that trees store CO2.", "Trees store carbon dioxide."),
        ("Save with `codec.dumps()`.", API),
        ('It says "the ferry … every morning".', "The ferry leaves at 9.15 every morning."),
    ],
)
def test_another_way_to_write_the_same_is_left_to_the_judge(claim, source):
    assert judged(claim, source) == ("supported", [])


@pytest.mark.parametrize(
    ("language", "code", "invented"),
    [
        ("sh", "$ pip install  acme-vpn", []),
        ("sh", "pip install totally-other", ["totally-other"]),
        ("sh", "acme connect --port 8080", ["8080"]),
        ("python", "mine = {'a': 1}\nout = codec.dumps(mine)  # Saves.\nprint(out.decode())", []),
        ("python", "codec.dumps(rows, option=codec.OPT_INDENT_2)", []),
        ("python", "codec.dumps(rows, option=codec.OPT_INDENT_4)", ["codec.OPT_INDENT_4"]),
        ("python", "codec.dump(rows)", ["codec.dump"]),
        ("python", "codec.dumps(rows, indent=True)", ["indent"]),
    ],
)
def test_code_is_judged_by_the_names_and_values_that_it_uses(language, code, invented):
    verdict, words = judged(f"```{language}\n{code}\n```", API)
    assert (verdict == "supported", words) == (not invented, invented)

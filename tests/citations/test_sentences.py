import pytest

from pickcite.citations import sentences


@pytest.mark.parametrize(
    "parts",
    [
        ["It costs 3.14 euros.", " Dr. Who left the U.S. in May.", " See a.org/b.html."],
        ["It leaves [1].", " It returns. [2]", " It is late [1][2]!"],
        ["渡轮九点出发。", "票价七元。"],
        ["هل غادرت؟", " نعم غادرت."],
        ["नाव नौ बजे जाती है।", " टिकट सात रुपये है।"],
        ["Fares:", "\n1. Adults pay 7.", "\n- Children pay nothing"],
        ["Es war im 18. Jahrhundert.", " Dann nicht mehr."],
        ["Run `a. B` first.", "\n```\nx. Y\n```"],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(parts):
    assert sentences.split("".join(parts)) == parts

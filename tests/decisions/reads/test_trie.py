import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickcite import EngineError, InputError
from pickcite.decisions.reads import trie

END = 9
LABELS = st.sets(st.lists(st.integers(0, 3), max_size=4).map(lambda ids: (*ids, END)), min_size=1)


@given(LABELS, st.randoms(use_true_random=False))
def test_every_label_is_measured_and_they_sum_to_one(labels, random):
    found = trie.branches(sorted(labels), 0)
    logprobs = [[random.uniform(-30, -2) for _ in branch.labels_by_token] for branch in found]
    probabilities, mass = trie.label_probabilities(len(labels), found, logprobs)
    assert min(probabilities) > 0
    assert sum(probabilities) == pytest.approx(1)
    assert 0 < mass <= 1
    assert len(found) <= len(labels)


def test_a_shared_prefix_is_split_where_it_branches():
    found = trie.branches([(1, 2, 3), (1, 2, 4), (5, 6)], 0)
    assert [branch.reply for branch in found] == [(), (1, 2)]
    logprobs = [[math.log(0.4), math.log(0.1)], [math.log(0.75), math.log(0.25)]]
    probabilities, mass = trie.label_probabilities(3, found, logprobs)
    assert probabilities == pytest.approx([0.6, 0.2, 0.2])
    assert mass == pytest.approx(0.5)


def test_labels_with_the_same_tokens_are_refused():
    with pytest.raises(InputError, match="same"):
        trie.branches([(1, 2), (1, 2)], 0)


def test_no_probability_is_invented_when_the_model_gives_none():
    with pytest.raises(EngineError, match="finite"):
        trie.label_probabilities(2, trie.branches([(1,), (2,)], 0), [[-math.inf, -math.inf]])

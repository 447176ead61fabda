import pytest

from pickcite.verification.deberta import project_positions_once

pytestmark = pytest.mark.model

BUCKETS = 8


def test_positions_are_projected_once_and_no_logit_changes():
    import torch
    from torch.utils.flop_counter import FlopCounterMode
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    def run(ids):
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            return model(ids).logits.tolist(), counter.get_total_flops()

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "pooler_hidden_size": 16}
    config = DebertaV2Config(
        **sizes,
        vocab_size=50,
        num_hidden_layers=2,
        num_attention_heads=2,
        relative_attention=True,
        share_att_key=True,
        position_buckets=BUCKETS,
        pos_att_type=["p2c", "c2p"],
        initializer_range=0.5,
    )
    model = DebertaV2ForSequenceClassification(config).eval().requires_grad_(False)
    # Two texts have as many tokens as there are positions.
    texts = [torch.randint(1, 50, (1, size)) for size in (5, 2 * BUCKETS, 2 * BUCKETS, 5)]
    expected, before = zip(*map(run, texts), strict=True)
    project_positions_once(model)
    found, after = zip(*map(run, texts), strict=True)
    assert found == expected
    layers, projections, product = 2, 2, 2 * (2 * BUCKETS) * 16 * 16
    assert before[-1] - after[-1] == layers * projections * product

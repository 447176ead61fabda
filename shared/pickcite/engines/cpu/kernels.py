"""PyTorch versions of the native kernels that vLLM 0.35's standalone CPU runner calls.

The names and argument orders are vLLM's. `rows` maps each request of the batch to its row in the
runner's per-request state, and `starts` holds where each request's tokens begin in the batch.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor


def _requests(rows: Tensor, starts: Tensor) -> Iterator[tuple[int, int, int]]:
    bounds = starts.tolist()
    return zip(rows.tolist(), bounds, bounds[1:], strict=False)


def prepare_prefill_inputs_cpu(
    input_ids: Tensor,
    next_prefill_tokens: Tensor,
    rows: Tensor,
    starts: Tensor,
    all_token_ids: Tensor,
    prefill_len: Tensor,
    computed: Tensor,
) -> None:
    # `next_prefill_tokens` is read only by draft models, which the platform refuses.
    done, lengths = computed.tolist(), prefill_len.tolist()
    for row, start, end in _requests(rows, starts):
        if done[row] < lengths[row]:
            input_ids[start:end] = all_token_ids[row, done[row] : done[row] + end - start]


def prepare_pos_seq_lens_cpu(
    rows: Tensor, starts: Tensor, computed: Tensor, positions: Tensor, seq_lens: Tensor
) -> None:
    counts = starts[: len(rows) + 1].diff().long()
    total = int(starts[len(rows)])
    seq_lens.zero_()
    seq_lens[: len(rows)] = computed[rows] + counts
    offsets = computed[rows] - starts[: len(rows)]
    positions[:total] = torch.arange(total) + offsets.repeat_interleave(counts)


def combine_sampled_and_draft_tokens_cpu(
    input_ids: Tensor,
    rows: Tensor,
    last_sampled: Tensor,
    starts: Tensor,
    seq_lens: Tensor,
    prefill_len: Tensor,
    *draft_arguments: object,
) -> Tensor:
    """Feed each decoding request its last token, and return where logits are needed."""
    last = starts[1 : len(rows) + 1].long() - 1
    decoding = seq_lens[: len(rows)] > prefill_len[rows]
    input_ids[last[decoding]] = last_sampled.flatten()[rows[decoding]].to(input_ids.dtype)
    return last


def post_update_cpu(
    rows: Tensor,
    computed: Tensor,
    last_sampled: Tensor,
    output_counts: Tensor | None,
    sampled: Tensor,
    num_sampled: Tensor,
    num_rejected: Tensor,
    starts: Tensor | None,
    all_token_ids: Tensor,
    total_len: Tensor,
) -> None:
    steps = -num_rejected if starts is None else starts[: len(rows) + 1].diff() - num_rejected
    done, last, lengths = computed.numpy(), last_sampled.view(-1).numpy(), total_len.numpy()
    found = zip(rows.tolist(), steps.tolist(), sampled.tolist(), num_sampled.tolist(), strict=True)
    for row, step, tokens, count in found:
        if row < 0:
            continue
        done[row] += step
        # A draft can reach past the context's end, where the scheduler ends the request.
        for token in tokens[: min(count, all_token_ids.shape[1] - lengths[row])]:
            all_token_ids[row, lengths[row]] = last[row] = token
            lengths[row] += 1
            if output_counts is not None:
                output_counts[row, token] += 1


def gather_block_table_cpu(
    tables: Tensor, output: Tensor, rows: Tensor, num_blocks: Tensor, padded_rows: int
) -> None:
    width = int(num_blocks[rows].max()) if len(rows) else 0
    output[: len(rows), :width] = tables[rows, :width]
    output[len(rows) : padded_rows] = 0


def compute_slot_mapping_cpu(
    tables: Tensor,
    slots: Tensor,
    rows: Tensor,
    starts: Tensor,
    positions: Tensor,
    block_size: int,
    enabled: bool,
    padding: int,
) -> None:
    slots.fill_(padding)
    if enabled:
        owners = rows.long().repeat_interleave(starts[: len(rows) + 1].diff().long())
        at = positions[: len(owners)]
        slots[: len(owners)] = (
            tables[owners, at // block_size].long() * block_size + at % block_size
        )


def gumbel_sample_cpu(
    logits: Tensor,
    rows: Tensor,
    temperatures: Tensor,
    seeds: Tensor,
    positions: Tensor,
    apply_temperature: bool,
    is_drafting: bool,
    use_fp64: bool,
) -> Tensor:
    """The noise depends on the seed and the position alone, not on the rest of the batch."""
    tokens = logits.argmax(dim=-1)
    for index, row in enumerate(rows.tolist()):
        if temperature := float(temperatures[row]):
            generator = np.random.default_rng([int(seeds[row]) % 2**64, int(positions[index])])
            noise = -torch.from_numpy(generator.standard_exponential(logits.shape[1])).log()
            scaled = logits[index] / temperature if apply_temperature else logits[index]
            tokens[index] = (scaled + noise).argmax()
    return tokens


def apply_logit_bias_cpu(
    logits: Tensor,
    rows: Tensor,
    positions: Tensor,
    num_allowed: Tensor,
    allowed_ids: Tensor,
    num_biases: Tensor,
    bias_ids: Tensor,
    biases: Tensor,
    min_lens: Tensor,
    num_stops: Tensor,
    restore_when_all_masked: Tensor,
    stop_ids: Tensor,
    enable_restore: bool,
) -> None:
    """Apply `allowed_token_ids`, `logit_bias` and `min_tokens`."""
    for scores, row, position in zip(logits, rows.tolist(), positions.tolist(), strict=False):
        if count := int(num_allowed[row]):
            allowed = allowed_ids[row, :count].long()
            kept = scores[allowed]
            scores.fill_(-torch.inf)
            scores[allowed] = kept
        if count := int(num_biases[row]):
            scores[bias_ids[row, :count].long()] += biases[row, :count]
        if (count := int(num_stops[row])) and position + 1 < min_lens[row]:
            stops = stop_ids[row, :count].long()
            kept = scores[stops]
            scores[stops] = -torch.inf
            if restore_when_all_masked[row] and scores.isneginf().all():
                scores[stops] = kept


def get_prompt_logprobs_token_ids_cpu(
    num_tokens: int, starts: Tensor, rows: Tensor, computed: Tensor, all_token_ids: Tensor
) -> Tensor:
    """The token that follows each token of the batch."""
    targets = torch.zeros(num_tokens, dtype=torch.int64)
    for row, start, end in _requests(rows, starts):
        first = int(computed[row]) + 1
        following = all_token_ids[row, first : first + end - start]
        targets[start : start + len(following)] = following
    return targets


KERNELS = (
    apply_logit_bias_cpu,
    combine_sampled_and_draft_tokens_cpu,
    compute_slot_mapping_cpu,
    gather_block_table_cpu,
    get_prompt_logprobs_token_ids_cpu,
    gumbel_sample_cpu,
    post_update_cpu,
    prepare_pos_seq_lens_cpu,
    prepare_prefill_inputs_cpu,
)

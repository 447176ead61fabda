"""vLLM's CPU model runner, made to verify drafts and to play short steps from tapes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from vllm.forward_context import get_forward_context
from vllm.v1.worker.cpu.standalone_model_runner import StandaloneCPUModelRunner

from pickcite.engines.cpu.drafts import MAX_DRAFT
from pickcite.engines.cpu.tapes import Tape


class TapedForward:
    """A model's `forward`, with a tape for each count of tokens up to that of a full draft."""

    def __init__(self, forward: Callable[..., Tensor]) -> None:
        self._forward, self._tapes = forward, dict[int, Tape | None]()

    def __call__(self, **arguments: Any) -> Tensor:
        inputs = {name: value for name, value in arguments.items() if value is not None}
        count, is_text = len(inputs["positions"]), inputs.keys() == {"input_ids", "positions"}
        # vLLM's first run has no cache to attend to.
        if count > MAX_DRAFT + 1 or not is_text or not get_forward_context().attn_metadata:
            return self._forward(**arguments)
        if count not in self._tapes:
            new = Tape(lambda **own: self._forward(**arguments | own), **inputs)
            self._tapes[count] = new if new.is_playable else None
            return new.result.clone()
        tape = self._tapes[count]
        return tape.play(**inputs) if tape else self._forward(**arguments)


class DraftingRunner(StandaloneCPUModelRunner):
    """A token is sampled after each token of a draft, and those are kept up to the first that
    differs from it. So a draft changes no reply but by rounding, at any temperature.
    """

    _drafts: dict[int, list[int]]
    """By the request's place in this step's batch."""

    def prepare_inputs(self, scheduler_output: Any, batch_req_state: Any) -> Any:
        batch = super().prepare_inputs(scheduler_output, batch_req_state)
        drafts = scheduler_output.scheduled_spec_decode_tokens
        self._drafts = {batch.req_ids.index(id_): tokens for id_, tokens in drafts.items()}
        for place, tokens in self._drafts.items():
            start, end = batch.query_start_loc_np[place : place + 2]
            batch.input_ids[start] = batch.input_ids[end - 1]
            batch.input_ids[start + 1 : end] = torch.tensor(tokens)
            batch.logits_indices[place] = int(start)
        return batch

    def sample(self, hidden_states: Tensor, input_batch: Any, grammar_output: Any) -> Any:
        batch, sampler = input_batch, self.sampler
        assert sampler is not None
        drafts, count = self._drafts, batch.num_reqs
        # Rows of logits: one for each request, and then one for each token of the drafts.
        rows = [(place, 0) for place in range(count)]
        rows += [(place, n + 1) for place, tokens in drafts.items() for n in range(len(tokens))]
        places, depths = torch.tensor(rows).unbind(1)
        at = batch.logits_indices[places] + depths
        model: Any = self.model
        logits = model.compute_logits(hidden_states[at])
        if self.masked_token_ids is not None:
            logits.index_fill_(-1, self.masked_token_ids, -torch.inf)
        if grammar_output is not None:
            _apply_grammars(
                logits, [(batch.req_ids[p], depth) for p, depth in rows], grammar_output
            )
        output = sampler(logits[:count], batch)
        if not drafts:
            return output, output.num_sampled, output.num_rejected
        tokens = output.sampled_token_ids.repeat(1, 1 + int(depths.max()))
        kept, rejected = output.num_sampled.clone(), output.num_rejected.clone()
        for place, guesses in drafts.items():
            row, depth = rows.index((place, 1)), 0
            while depth < len(guesses) and tokens[place, depth] == guesses[depth]:
                one = slice(row + depth, row + depth + 1)
                depth += 1
                tokens[place, depth] = self._sample_one(logits[one], batch, place, at[one])
            kept[place], rejected[place] = depth + 1, len(guesses) - depth
        output = replace(output, sampled_token_ids=tokens, num_sampled=kept, num_rejected=rejected)
        return output, kept, rejected

    def _sample_one(self, logits: Tensor, batch: Any, place: int, at: Tensor) -> Tensor:
        assert self.sampler is not None
        one, position = slice(place, place + 1), batch.positions[at]
        request = batch.idx_mapping[one], batch.idx_mapping[one], batch.idx_mapping_np[one]
        token = position, batch.input_ids[at], batch.expanded_local_pos[one], position.numpy() + 1
        return self.sampler.sample(logits, *request, *token)[0][0]


def _apply_grammars(logits: Tensor, rows: list[tuple[str, int]], grammars: Any) -> None:
    """vLLM's version spends milliseconds a token unpacking bits through 64-bit indices."""
    ids, masks = grammars.structured_output_request_ids, grammars.grammar_bitmask
    by_request = dict(zip(ids, masks.reshape(len(ids), -1, masks.shape[1]), strict=True))
    for scores, (id_, depth) in zip(logits, rows, strict=True):
        if id_ in by_request:
            words = ~by_request[id_][depth].view(np.uint8)
            banned = np.unpackbits(words, count=len(scores), bitorder="little")
            scores.masked_fill_(torch.from_numpy(banned.view(bool)), -torch.inf)

"""vLLM's scheduler, with drafts, and with a way past a long prompt for what is short or urgent."""

import copy
import itertools
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.core.sched.request_queue import create_request_queue
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.outputs import DraftTokenIds
from vllm.v1.request import Request

from pickcite.engines.cpu.drafts import MAX_DRAFT, draft
from pickcite.engines.cpu.prefixes import KeptPrefixes


class CpuScheduler(Scheduler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        extra: Any = self.vllm_config.additional_config
        model = self.vllm_config.model_config
        # These hook into the sampling of each step's one token.
        hooks = (
            self.vllm_config.watermark_config,
            model.return_sampling_mask,
            model.enable_trace_replay,
        )
        self._max_draft = MAX_DRAFT if extra.get("drafts", True) and not any(hooks) else 0
        # vLLM refuses a speculative_config on its CPU runner, yet grammars take their masks' number
        # from it.
        told: Any = copy.copy(self.vllm_config)
        told.speculative_config = SimpleNamespace(
            num_speculative_tokens=self._max_draft, prefill_skip_draft_verification=False
        )
        self.structured_output_manager.vllm_config = told
        self._short: WeakKeyDictionary[Request, bool] = WeakKeyDictionary()
        self._was_held = False
        self._prefixes = KeptPrefixes(self)

    def add_request(self, request: Request) -> None:
        self._prefixes.restore(request)
        super().add_request(request)

    def _free_request(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        self._prefixes.keep(request)
        return super()._free_request(request, *args, **kwargs)

    def schedule(self, *args: Any, **kwargs: Any) -> SchedulerOutput:
        self.running.sort(key=lambda request: (request.is_prefill_chunk, request.priority))
        self._draft()
        prefills = [request for request in self.running if request.is_prefill_chunk]
        passing = self._passing(prefills[0]) if prefills else []
        if not passing:
            self._was_held = False
            return super().schedule(*args, **kwargs)
        for request in prefills:
            request.next_decode_eligible_step = self.current_step + 2
        # The rest must not start: one that shares a held prompt would compute it a second time.
        rest = self.waiting
        rest.remove_requests(passing)
        self.waiting = create_request_queue(self.policy)
        for request in passing:
            self.waiting.add_request(request)
        output = super().schedule(*args, **kwargs)
        for request in self.waiting:
            rest.prepend_request(request)
        self.waiting, self._was_held = rest, True
        return output

    def make_spec_decoding_stats(self, *args: Any, **kwargs: Any) -> None:
        """vLLM sizes these by its speculative_config, and has none."""

    def _passing(self, held: Request) -> list[Request]:
        """Those that go before a prefill, in every other step, so that neither starves."""
        if self._was_held:
            return []
        passing = (
            request
            for request in self.waiting
            if request.priority < held.priority
            or (request.priority == held.priority and self._is_short_beside(request, held))
        )
        return list(itertools.islice(passing, self.max_num_running_reqs - len(self.running)))

    def _is_short_beside(self, request: Request, held: Request) -> bool:
        """Whether it takes at most one step, and `held` more than two."""
        step = self.max_num_scheduled_tokens
        if held.num_tokens - held.num_computed_tokens <= 2 * step:
            return False
        if request not in self._short:
            cached = self.kv_cache_manager.get_num_cached_tokens(request)
            self._short[request] = request.num_tokens - cached <= step
        return self._short[request]

    def _draft(self) -> None:
        """Only a step with few tokens has arithmetic to spare, and its requests share that."""
        # An adapter's output head takes one row for each request of the step.
        if not self.running or self.running[-1].is_prefill_chunk or self._may_run_adapter():
            return
        most = (self._max_draft + 1) // len(self.running) - 1
        if drafting := [request for request in self.running if most > 0 and _can_draft(request)]:
            drafts = [draft(request.all_token_ids[:], most) for request in drafting]
            self.update_draft_token_ids(DraftTokenIds([r.request_id for r in drafting], drafts))

    def _may_run_adapter(self) -> bool:
        return bool(self.lora_config) and any(r.lora_request for r in self.requests.values())


def _can_draft(request: Request) -> bool:
    """Whether each of its tokens is sampled without the state that its earlier tokens left."""
    params, grammar = request.sampling_params, request.structured_output_request
    return params is not None and not (
        request.mm_features
        or params.logprobs is not None
        or params.logprob_token_ids
        or params.presence_penalty
        or params.frequency_penalty
        or params.repetition_penalty != 1
        or params.bad_words
        or params.thinking_token_budget is not None
        # xgrammar's masks for a rule with a budget of tokens change once a draft is rolled back.
        or (grammar is not None and "max_tokens" in grammar.structured_output_key[1])
    )

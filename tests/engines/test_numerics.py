"""The engine against plain transformers in float32."""

import json

import pytest

import pickcite
from pickcite.engines import Read, Sampling, Scheduling
from tests.models import reference_logprobs, save_random_model, user

LABELS = (11, 32, 33, 49, 504, 2000, 30_000)


def load_reference(name):
    import transformers

    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")


def log_entries(start, count):
    return " ".join(
        f"Entry {n}: the ferry carried {n * 7} people." for n in range(start, start + count)
    )


def assert_matches(engine, model, entries):
    def check(prompts):
        readings = engine.read([Read(prompt, LABELS) for prompt in prompts])
        for prompt, reading in zip(prompts, readings, strict=True):
            expected = reference_logprobs(model, prompt.token_ids, LABELS)
            assert reading.logprobs == pytest.approx(expected, abs=1e-3)
        return [reading.usage for reading in readings]

    long = engine.render(user(log_entries(0, entries)))
    assert len(long.token_ids) > engine._config.scheduler_config.max_num_batched_tokens
    [cold], [cached] = check([long]), check([long])
    assert cold.cached_tokens < 40 < len(long.token_ids) - 20 < cached.cached_tokens
    texts = [
        log_entries(0, 9) + " Why?",
        log_entries(0, 9) + " How many?",
        "Hi",
        log_entries(50, 4),
    ]
    check([engine.render(user(text)) for text in texts])


def test_llama_matches_transformers_cold_cached_and_batched(engine):
    assert_matches(engine, load_reference(engine.model), entries=14)


def test_granite_matches_transformers_cold_cached_and_batched(small_engine):
    assert_matches(small_engine, load_reference(small_engine.model), entries=24)


@pytest.mark.model
def test_sliding_windows_and_soft_capping_match_transformers(tmp_path):
    caps = {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 10.0}
    model = save_random_model(
        tmp_path, "Gemma2Config", sliding_window=13, head_dim=16, query_pre_attn_scalar=16, **caps
    )
    with pickcite.load(
        tmp_path, dtype="float32", max_num_batched_tokens=32, max_num_seqs=8
    ) as engine:
        assert_matches(engine, model, entries=12)
        assert_decodes_alike(engine, model, Sampling(max_tokens=24))


def assert_decodes_alike(engine, model, sampling):
    import torch

    prompt = engine.render(user("Describe a harbour."))
    ours = [id_ for delta in engine.generate(prompt, sampling) for id_ in delta.token_ids]
    theirs = model.generate(
        torch.tensor([prompt.token_ids]),
        max_new_tokens=sampling.max_tokens,
        do_sample=False,
        repetition_penalty=sampling.repetition_penalty,
    )
    assert ours == theirs[0, len(prompt.token_ids) :].tolist()


@pytest.mark.parametrize("penalty", [1.0, 1.5])
def test_greedy_decoding_matches_transformers(engine, penalty):
    sampling = Sampling(max_tokens=16, repetition_penalty=penalty)
    assert_decodes_alike(engine, load_reference(engine.model), sampling)


def test_a_lora_adapter_matches_its_merged_weights(engine, tmp_path):
    import torch
    from safetensors.torch import save_file

    model, generator, tensors = load_reference(engine.model), torch.Generator().manual_seed(0), {}
    for name, module in model.named_modules():
        if name.endswith("q_proj"):
            a = torch.randn(4, module.in_features, generator=generator) * 0.1
            b = torch.randn(module.out_features, 4, generator=generator) * 0.1
            module.weight.data += b @ a
            tensors |= {
                f"base_model.model.{name}.lora_{n}.weight": t for n, t in (("A", a), ("B", b))
            }
    save_file(tensors, tmp_path / "adapter_model.safetensors")
    config = {"r": 4, "lora_alpha": 4, "target_modules": ["q_proj"], "peft_type": "LORA"}
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    read = Read(engine.render(user("Name a fruit.")), LABELS)
    [base], [adapted] = engine.read([read]), engine.read([read], Scheduling(lora=str(tmp_path)))
    expected = reference_logprobs(model, read.prompt.token_ids, LABELS)
    assert adapted.logprobs == pytest.approx(expected, abs=1e-3)
    assert base.logprobs != pytest.approx(expected, abs=1e-2)


def test_a_read_takes_more_labels_than_one_vllm_request(engine):
    prompt = engine.render(user("Hi"))
    many, few = engine.read([Read(prompt, tuple(range(600))), Read(prompt, (599, 3))])
    assert (many.logprobs[599], many.logprobs[3]) == pytest.approx(few.logprobs, abs=1e-3)

"""The models that tests run, and small ones that they make."""

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = "ibm-granite/granite-4.0-350m"
THINKING = "HuggingFaceTB/SmolLM3-3B"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
VISION_OPTIONS = {"mm_processor_kwargs": {"size": {"longest_edge": 512}}}  # One tile an image.
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def user(text):
    return [{"role": "user", "content": text}]


def reference_logprobs(model, token_ids, labels):
    import torch

    with torch.no_grad():
        logits = model(torch.tensor([token_ids])).logits[0, -1]
    return logits.log_softmax(-1)[list(labels)].tolist()


def save_random_model(folder, config_name, tokenizer_of=TINY, **options):
    """A two-layer model with random weights and a real tokenizer, saved in `folder`."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_of)
    config = getattr(transformers, config_name)(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=1024,
        initializer_range=0.2,
        eos_token_id=tokenizer.eos_token_id,
        **options,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval()

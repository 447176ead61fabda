"""What the citation grammar costs: its compilation, and the mask for each token. No weights."""

import argparse
import time
from statistics import mean, median

import xgrammar
from transformers import AutoTokenizer

from pickcite.citations import CitationOptions, Source, grammar

SOURCES = 100
REPEATS = 5
ANSWER = (
    "The ferry leaves the U.S. side at 9.15 every morning, except on public holidays [4]. "
    "An adult ticket costs 7.50 euros [27], while children under five travel free [100].\n"
    "- Dr. Okafor's timetable is at https://ferry.example/times.html [63]."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    tokenizer = AutoTokenizer.from_pretrained(parser.parse_args().model)
    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer)
    sources = {number: Source("Some words. " * 250) for number in range(1, SOURCES + 1)}
    mask = xgrammar.allocate_token_bitmask(1, info.vocab_size)
    compiling, masking = [], []
    for _ in range(REPEATS):
        compiler = xgrammar.GrammarCompiler(info, cache_enabled=False)
        started = time.perf_counter()
        compiled = compiler.compile_grammar(grammar.build(sources, CitationOptions(), "xgrammar"))
        compiling.append(time.perf_counter() - started)
        matcher = xgrammar.GrammarMatcher(compiled)
        for token in tokenizer.encode(ANSWER, add_special_tokens=False):
            started = time.perf_counter()
            matcher.fill_next_token_bitmask(mask)
            if not matcher.accept_token(token):
                raise SystemExit(f"The grammar refused {tokenizer.decode([token])!r}.")
            masking.append(1000 * (time.perf_counter() - started))
    print(f"compile, {SOURCES} sources: {median(compiling):.2f} s")
    print(f"a token: mean {mean(masking):.3f} ms, median {median(masking):.3f} ms")


if __name__ == "__main__":
    main()

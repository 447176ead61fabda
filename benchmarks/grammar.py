"""Which real answers the citation grammar admits, and what it costs. No weights."""

import time
from statistics import mean

import regex
import xgrammar
from transformers import AutoTokenizer

from benchmarks.harness import parser, read_lines, share
from pickcite import citation_grammar

SOURCES = ["Some words. " * 250] * 100


def main() -> None:
    arguments = parser(__doc__, rows=None).parse_args()
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    info = xgrammar.TokenizerInfo.from_huggingface(tokenizer)
    answers = [row["answer"] for row in read_lines(arguments.data / "mtrag_answers/test.jsonl")]
    mask = xgrammar.allocate_token_bitmask(1, info.vocab_size)
    for policy in ("auto", "required"):
        started, rules = time.perf_counter(), citation_grammar(SOURCES, policy=policy)
        compiled = xgrammar.GrammarCompiler(info).compile_grammar(rules)
        compiling, masking, admitted = time.perf_counter() - started, [], []
        for answer in answers:
            if policy == "required":
                answer = regex.sub(r"(?m)(?<=[^\s`])(?= *$)", " [2]", answer)
            matcher, fits = xgrammar.GrammarMatcher(compiled), True
            for token in [
                *tokenizer.encode(answer, add_special_tokens=False),
                info.stop_token_ids[0],
            ]:
                started = time.perf_counter()
                matcher.fill_next_token_bitmask(mask)
                fits = fits and matcher.accept_token(token)
                masking.append(1000 * (time.perf_counter() - started))
            admitted.append(fits)
        print(
            f"{policy}: admits {share(admitted)}, compiles in {compiling:.2f} s, "
            f"{mean(masking):.3f} ms a token"
        )


if __name__ == "__main__":
    main()

"""How a new request is told from a reply: a regression on both, under routers of many kinds."""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks import conversations
from benchmarks.fits import sets
from benchmarks.harness import Bench
from pickcite.concurrency import gather
from pickcite.decisions import Reader
from pickcite.decisions.classifier.conversations import NEAR, QUESTIONS, WORDS, Subjects, kind_of
from pickcite.decisions.classifier.gate import CONSTANT
from pickcite.decisions.classifier.labels import Labels
from pickcite.decisions.classifier.task import INSTRUCTIONS, Settings, Task
from pickcite.engines.loading import EngineSource
from pickcite.text.embeddings import Embedder

# Model-written.
REPLIES = (
    ("Which account?", "the joint one"),
    ("Anything else I should know?", "it happened twice actually"),
    ("It will be there on Monday.", "can it come any sooner?"),
    ("The fee is 12 dollars.", "why so much?"),
    ("Do you have the order number?", "yes it is A-2291"),
    ("I have sent it.", "i didn't get it"),
    ("What colour?", "blue if possible"),
    ("Here are three ideas.", "any others?"),
    ("It is 14 degrees.", "and in Berlin?"),
    ("Is that the right address?", "no, use my work one"),
    ("Done.", "thanks, that helps a lot"),
    ("How much?", "fifty dollars"),
    ("Which language?", "Spanish please"),
    ("When did it happen?", "last night around nine"),
    ("You can do it in the app.", "how exactly?"),
    ("Should I keep the old one?", "I'm not sure, what do you think"),
    ("The limit is 500.", "could you raise it"),
    ("What is your email?", "sam@example.com"),
    ("Für welchen Monat?", "für April bitte"),
    ("That takes five days.", "ok go on then"),
    ("Here it is.", "how about the one before"),
    ("Which size?", "Large."),
    ("Have you tried restarting it?", "Yes, I did that and it made no difference."),
    ("Morning or afternoon?", "Either is fine for me"),
    ("Are you sure?", "Absolutely"),
    ("What does the message say?", "Something like error 403, I think."),
    ("I need your date of birth.", "12 May 1988"),
    ("It is on page four.", "I can't see it there."),
    ("How long for?", "Two weeks"),
    ("That is not possible, I am afraid.", "Why not?"),
    ("Which of the two?", "Both"),
    ("Pour combien de personnes ?", "Pour trois"),
    ("There is a free slot at ten.", "Do you have anything later?"),
    ("Please tell me the last four digits.", "They are 0832."),
    ("Do you still need it?", "No"),
    ("Where should it go?", "To the same place as last time, please."),
    ("I have changed it.", "Could you change it back?"),
)
REQUESTS = 110
"""Half of them have at most five words, so that length alone cannot tell."""
_ARE_REPLIES = {"yes", "no", "maybe", "repeat", "cancel", "thank_you"}
_UNRELATED = 0.2


def turns(data: Path) -> Iterator[tuple[str, str, str | None, str | None]]:
    """What the assistant and the user said, and for a request its intent and its domain."""
    chance, replies = random.Random(0), [*conversations.replies("calibration"), *REPLIES]
    yield from ((asked, said, None, None) for asked, said in replies)
    pairs = zip(sets.calibration(data, "clinc150"), sets.by_domain(data), strict=True)
    rows = [row | {"intent": one["label"]} for one, row in pairs]
    rows = [row for row in rows if row["intent"] not in _ARE_REPLIES]
    short = [row for row in rows if len(row["text"].split()) <= 5][: REQUESTS // 2]
    some = short + [row for row in rows if len(row["text"].split()) > 5][: REQUESTS // 2]
    for row in conversations.changing(some, "calibration"):
        # Some users pass over a question.
        asked = chance.choice(replies)[0] if chance.random() < 0.15 else row["text"][-2]["content"]
        yield asked, row["alone"], row["intent"], row["label"]


async def weights(bench: Bench) -> dict[str, object]:
    chance, reader, cases = random.Random(0), Reader(bench.engine), list(turns(bench.data))
    described = [sets.described(bench.data, name) for name in ("clinc150", "clinc_domains")]
    settings, routers = Settings(instructions=INSTRUCTIONS, threshold=0), []
    for _ in range(4):
        for _, _, *truth in cases:
            labels, own = chance.choice([*zip(described, truth, strict=True)])
            names = chance.sample(sorted(labels.keys() - {own}), chance.randint(2, 8))
            names += [own] if own and chance.random() > _UNRELATED else []
            routers.append(Labels({name: labels[name] for name in names}))
    lines, clearly = {}, {}
    is_request = np.array([intent is not None for _, _, intent, _ in cases] * 4)
    for embedder in (Embedder(sets.embedded), None):
        tasks = [Task(EngineSource(bench.engine), one, settings, embedder) for one in routers]
        subjects = [Subjects(reader, (), task.vector_name, task.nearness) for task in tasks]
        pairs, found = list(zip(subjects, cases * 4, strict=True)), []
        for start in range(0, len(pairs), 16):
            batch = pairs[start : start + 16]
            found += await gather(one.findings(*case[:2]) for one, case in batch)
        space = tasks[0].vector_name
        for asked in ([*QUESTIONS], *([one] for one in QUESTIONS), []):
            told = [WORDS, NEAR, *asked]
            table = np.array([[one[name] for name in told] for one, _ in found])
            model = LogisticRegression(C=100, class_weight="balanced").fit(table, is_request)
            line = dict(zip(told, model.coef_[0].tolist(), strict=True))
            lines[kind_of(space, told)] = line | {CONSTANT: float(model.intercept_[0])}
            folds = np.arange(len(table)) % len(cases) % 8
            splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(8)]
            right = cross_val_predict(model, table, is_request, cv=splits) == is_request
            shares = f"{right[is_request].mean():.0%} and {right[~is_request].mean():.0%}"
            print(f"{kind_of(space, told)} finds, of requests and replies: {shares}")
        idle = (
            task.nearness(f"{one[0]} {one[1]}")
            for task, one in zip(tasks, cases * 4, strict=True)
            if not one[2]
        )
        clearly[space] = float(np.quantile(list(idle), 0.95))
    return {"requests": lines, "clearly_near": clearly}

"""Images in a decision's state, on a real vision model."""

import pytest
from langchain_core.decisions import Choice
from langchain_core.messages import HumanMessage

from langchain_pickcite import Classifier, PickciteDecisions
from pickcite import InputError
from pickcite.engines import Read
from tests.conversations import image
from tests.models import VISION, VISION_OPTIONS, user

COLOURS = ["red", "green", "blue"]


def block(colour):
    data = image(colour)["image_url"]["url"].partition(",")[2]
    return {"type": "image", "base64": data, "mime_type": "image/png"}


def test_a_classifier_sees_each_image_of_a_batch(vision_engine):
    classifier = Classifier(engine=vision_engine, labels=COLOURS, instructions="Which colour?")
    results = classifier.batch([[HumanMessage([block(colour)])] for colour in COLOURS])
    # So small a model leans to the first option, so each colour is compared across the images.
    for colour, own in zip(COLOURS, results, strict=True):
        others = [result.probabilities[colour] for result in results if result is not own]
        assert own.probabilities[colour] > 1.3 * max(others)


def test_an_image_may_be_anywhere_in_a_state(vision_engine):
    question = Choice(instructions="Which colour is the image?", criteria=dict.fromkeys(COLOURS))
    request = {"state": {"parcel": {"photo": block("blue")}}, "questions": {"colour": question}}
    response = PickciteDecisions(engine=vision_engine).invoke(request)
    assert response.choices["colour"].choice == "blue"


def test_probabilities_equal_those_of_transformers(vision_engine):
    import torch
    from transformers import AutoImageProcessor, AutoModelForImageTextToText
    from transformers.image_utils import load_image

    prompt = vision_engine.render(user([image("green"), "Which colour?"]))
    [reading] = vision_engine.read([Read(prompt, (5, 600, 7000))])
    model = AutoModelForImageTextToText.from_pretrained(VISION, dtype="float32")
    processor = AutoImageProcessor.from_pretrained(VISION, **VISION_OPTIONS["mm_processor_kwargs"])
    pixels = processor(load_image(block("green")["base64"]), return_tensors="pt").pixel_values
    with torch.no_grad():
        logits = model(torch.tensor([prompt.token_ids]), pixel_values=pixels).logits[0, -1]
    assert reading.logprobs == pytest.approx(
        logits.log_softmax(-1)[[5, 600, 7000]].tolist(), abs=0.01
    )


@pytest.mark.parametrize(
    ("url", "cause"),
    [("data:image/png;base64,AAAA", "cannot be rendered"), ("file:///photo.png", "not downloaded")],
)
def test_a_broken_or_remote_image_is_refused(vision_engine, url, cause):
    with pytest.raises(InputError, match=cause):
        Classifier(engine=vision_engine, labels=COLOURS).invoke({"type": "image", "url": url})

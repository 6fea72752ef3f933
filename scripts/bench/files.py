"""What the suites that read files share."""

import evalstream

ONE_MODEL = {"task": "binary", "label": "y", "prediction": "s"}
TWO_MODELS = {"task": "binary", "label": "y", "models": {"old": "s", "new": "t"}}
DECISION = {"slices": ["site"], "confidence": {"replicates": 1000}}
COUNTS = ["accuracy", "precision", "recall", "f1"]


def evaluation(settings, data, config):
    """Return a contender that evaluates `data` and answers with the first value."""
    config = {**config, "engine": {"device": settings.device}}
    return lambda: evalstream.evaluate(config, data).content["metrics"][0]["value"]


def unanswered(work):
    """Return a contender that does `work` and has no answer to compare."""

    def contender():
        work()

    return contender

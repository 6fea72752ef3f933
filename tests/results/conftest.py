import numpy as np
import pytest

import evalstream

HOSTILE = (
    "<script>window.ran=1</script>",
    '"><img src=x onerror="window.ran=1">',
    "</td></table><h1>x</h1><!--",
    "[link](javascript:ran=1) ![i](a.png)",
    "a|b \\| `c` **d** _e_ ~~f~~ &amp;",
    "@someone #12 :smile: www.example.invalid",
    "$\\frac{$ {{ 7*7 }} [bold]x[/bold]",
    "\x1b[2J\x1b]0;title\x07\r\n# line\u202e",
    "日本語 é 🙂",
)


def _run(data, **config):
    return evalstream.evaluate({**config, "engine": {"device": "cpu"}}, data)


@pytest.fixture(scope="session")
def on_cpu():
    return _run


@pytest.fixture(scope="session")
def hostile_texts():
    return HOSTILE


@pytest.fixture(scope="session")
def clicks():
    """`new` is better than `old`, but in the shop s7."""
    rng, rows = np.random.default_rng(0), 12_000
    label, shop = rng.random(rows) < 0.4, rng.integers(0, 30, rows)

    def score(skill):
        return 1 / (1 + np.exp(-skill * (label - 0.5) - rng.normal(size=rows)))

    return {
        "label": label,
        "old": score(1.0),
        "new": score(np.where(shop == 7, -1.0, 1.6)),
        "shop": [f"s{i}" for i in shop],
        "day": rng.integers(1, 15, rows),
    }


@pytest.fixture(scope="session")
def compared(clicks):
    return _run(
        clicks,
        task="binary",
        label="label",
        models=["old", "new"],
        metrics=["auc", "log_loss"],
        slices=["shop"],
        window={"by": "day", "size": 3},
        confidence={"replicates": 100},
        gates=[{"metric": "auc", "model": "new", "at_least": 0.6, "slices": "each"}],
        samples={"mistakes": {"size": 30, "worst": True}},
    )


@pytest.fixture(scope="session")
def hostile():
    """Results with HOSTILE in every place where users' text can go."""
    texts, model, column = list(HOSTILE), HOSTILE[0], HOSTILE[1]
    classes = _run(
        {"label": texts, "guess": texts[::-1], column: texts},
        task="multiclass",
        label="label",
        models={model: "label", HOSTILE[4]: "guess", HOSTILE[7]: "guess"},
        metrics=[{"name": "accuracy", "as": HOSTILE[3]}, {"name": "recall", "average": "none"}, "confusion_matrix"],
        slices=[column],
        window={"by": column},
        gates=[{"metric": HOSTILE[3], "at_least": 0.5, "slices": "each"}],
        samples={HOSTILE[2]: {"size": 20}},
    )
    words = _run(
        {"said": texts, "heard": texts[1:] + texts[:1]},
        task="text",
        label="said",
        models={model: "said", column: "heard"},
        samples={"worse": {"size": 9, "worse": True}},
    )
    return {"classes": classes, "words": words}

import pytest

from evalstream import EvalError, Evaluator, evaluate, merge
from runs import BINARY, assert_same, binary_rows, on, write_days
from store.examples import CONFIGS, rows

SAMPLED = {**BINARY, "samples": {"review": {"size": 5}}}


def fed(live, *batches):
    for batch in batches:
        live.update(batch)
    return live


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(live):
        live.save(tmp_path / "state")
        return Evaluator.load(tmp_path / "state")

    return reloaded


@pytest.mark.parametrize("window", [None, 2])
@pytest.mark.parametrize("name", CONFIGS)
def test_saving_between_batches_changes_nothing(name, window, reloaded):
    steady, interrupted = Evaluator(CONFIGS[name], window), reloaded(Evaluator(CONFIGS[name], window))
    for day in range(3):
        interrupted = reloaded(fed(interrupted, rows(day)))
        assert_same(interrupted.result(), fed(steady, rows(day)).result())


def test_a_shard_goes_on_drawing_where_it_was(xp, reloaded):
    first, second = ({name: xp.asarray(values) for name, values in binary_rows(day).items()} for day in range(2))
    resumed = fed(reloaded(fed(Evaluator(SAMPLED, shard=3), first)), second)
    assert_same(resumed.result(), fed(Evaluator(SAMPLED, shard=3), binary_rows(0), binary_rows(1)).result())
    with pytest.raises(EvalError, match="same random numbers"):
        resumed.merge(fed(Evaluator(SAMPLED, shard=3), binary_rows(2)))


def test_queries_are_remembered_for_as_long_as_the_window_holds_them(reloaded):
    live = reloaded(fed(Evaluator(CONFIGS["ranking"], window=2), rows(0), rows(1)))
    with pytest.raises(EvalError, match="earlier batch"):
        live.update(rows(1))
    assert fed(live, rows(0)).result().to_dict()["rows"] == 120


def test_the_negative_label_is_remembered(reloaded):
    live = reloaded(fed(Evaluator(BINARY), binary_rows(0)))
    with pytest.raises(EvalError, match="batch 2"):
        live.update({**binary_rows(1), "y": binary_rows(1)["y"] * 2 - 1})


def test_saved_shards_merge_but_not_with_their_own_past(tmp_path, reloaded):
    shards = [fed(Evaluator(SAMPLED, shard=day), binary_rows(day)) for day in range(2)]
    for day, live in enumerate(shards):
        live.save(tmp_path / str(day))
    assert_same(merge([tmp_path / "0", tmp_path / "1"]), shards[0].merge(shards[1]).result())
    with pytest.raises(EvalError, match="counted twice"):
        reloaded(shards[0]).merge(shards[1])
    with pytest.raises(EvalError, match="counted twice"):
        merge([tmp_path / "state", tmp_path / "1"])


def test_an_evaluator_goes_on_from_a_run(tmp_path):
    paths = write_days(tmp_path, range(2))
    evaluate(on(), paths[0], out=tmp_path / "out")
    assert_same(fed(Evaluator.load(tmp_path / "out"), binary_rows(1)).result(), evaluate(on(), paths))


def test_saving_replaces_only_a_state(tmp_path):
    (tmp_path / "weights").write_text("mine")
    with pytest.raises(EvalError, match="not a saved state"):
        Evaluator(BINARY).save(tmp_path / "weights")
    assert (tmp_path / "weights").read_text() == "mine"

"""What a result says, in sentences."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from evalstream.analysis.gates import WORST_FIRST, overall
from evalstream.results.digest import Digest, Tone
from evalstream.results.wording import counted, listing, number, shortened, slice_name

VERDICT_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "inconclusive": "unsure"}
_OUTCOMES = {"pass": "passed", "fail": "failed", "inconclusive": "inconclusive"}
_MOST_MODELS = 12


class Finding(NamedTuple):
    text: str
    tone: Tone = ""


def headline(digest: Digest) -> Finding:
    """Return the gates' verdict, or with no gates the first metric."""
    gates = digest.content["gates"]
    if verdict := overall(gates):
        counts = Counter(gate["verdict"] for gate in gates)
        tally = ", ".join(f"{counts[name]:,} {_OUTCOMES[name]}" for name in WORST_FIRST if counts[name])
        return Finding(f"Gates: {tally}", VERDICT_TONES[verdict])
    for metric in digest.metrics("all")[:1]:
        place = digest.overall(metric)
        values = {model: place[model, False]["value"] for model in digest.models}
        if not digest.challengers:
            return Finding(f"{metric} is {number(values[digest.baseline])}")
        if (direction := digest.direction(metric)) and None not in values.values():
            best = direction * max(direction * value for value in values.values())
            leaders = [model for model, value in values.items() if value == best]
            have = "has" if len(leaders) == 1 else "share"
            end = "highest" if direction > 0 else "lowest"
            return Finding(f"{listing(leaders)} {have} the {end} {metric}, {number(best)}")
    return Finding(f"{counted(len(digest.models), 'model')} on {counted(digest.content['rows'], 'row')}")


def findings(digest: Digest) -> list[Finding]:
    """Return how each model stands against the baseline, and where it got worse."""
    found = [line for model in digest.challengers[:_MOST_MODELS] if (line := _standing(digest, model))]
    if worse := list(dict.fromkeys(slice_name(row["slice"]) for row in digest.content["worse_slices"])):
        found.append(Finding(f"{counted(len(worse), 'slice')} got significantly worse: {listing(worse, 3)}.", "bad"))
    return found


def remarks(digest: Digest) -> Iterator[str]:
    """Yield what a reader must know to trust the numbers."""
    content = digest.content
    noted: dict[str, dict[str, None]] = {}
    for metric in digest.metrics("all"):
        for _, row in sorted(digest.overall(metric).items()):
            if row["note"]:
                noted.setdefault(row["note"], {})[metric] = None
    yield from (f"{listing(list(metrics))}: {note}." for note, metrics in noted.items())
    for metric in digest.metrics("slice")[:1]:
        notes = Counter(row["note"] for row in digest.values("slice", metric, digest.newest))
        del notes[None]
        yield from (f"{metric} in {counted(count, 'slice')}: {note}." for note, count in notes.most_common(2))
    yield from content["notes"]
    yield from (f"Dropped {counted(count, 'row')}: {why}." for why, count in content["dropped_because"].items())
    if skipped := list(dict.fromkeys(slice_name(row["slice"]) for row in content["skipped"])):
        yield f"Gates skipped {counted(len(skipped), 'slice')} under min_rows: {listing(skipped, 3)}."
    if confidence := content["confidence"]:
        level, replicates, unit = (confidence[key] for key in ("level", "replicates", "unit"))
        yield f"{level * 100:g}% intervals, from {replicates:,} resamples by {unit}."


def scope(digest: Digest) -> str:
    """Return what was run on what."""
    rows, run = counted(digest.content["rows"], "row"), digest.content.get("run")
    if not run:
        return f"{rows} on the {digest.content['device'].upper()}."
    return f"{rows} of {shortened(run['data'], 60)} in {run['seconds']:.2f} s on {run['engine']}."


def _standing(digest: Digest, model: str) -> Finding | None:
    """With no intervals nothing is known to be better, so the words are weaker."""
    tested = bool(digest.content["confidence"])
    words = ("better on", "worse on", "no clear difference in") if tested else ("ahead on", "behind on", "level on")
    better, worse, neither = groups = list[str](), list[str](), list[str]()
    for metric in filter(digest.direction, digest.metrics("all")):
        row = digest.overall(metric).get((model, True))
        if row and row["value"] is not None:
            gain = row["value"] * digest.direction(metric) if digest.tone(row) or not tested else 0
            (better if gain > 0 else worse if gain < 0 else neither).append(metric)
    parts = [f"{word} {listing(metrics)}" for word, metrics in zip(words, groups, strict=True) if metrics]
    tone: Tone = "" if not tested else "unsure" if better and worse else "good" if better else "bad" if worse else ""
    return Finding(f"{model} against {digest.baseline}: {'; '.join(parts)}.", tone) if parts else None

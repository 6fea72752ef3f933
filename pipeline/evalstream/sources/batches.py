"""One batch in memory as one chunk: the hot path of `Evaluator.update` and `score`."""

from evalstream.errors import EvalError
from evalstream.sources.contract import Chunk, Request
from evalstream.sources.frames import rows_of
from evalstream.sources.origin import Unit
from evalstream.sources.recipe import Recipe
from evalstream_kernels.arrays import Device


def chunk_of(frame: object, request: Request, device: Device | None, start: int, name: str) -> Chunk:
    """Return a frame's wanted rows, on `device` or else where they are. The chunk may share the frame's memory.

    Identities are the rows' positions before `where`, counted from `start`. `name`, such as "batch 3", is for places.
    """
    recipe = Recipe(request)
    if recipe.others:
        path = next(iter(recipe.others)).files.path[0]
        raise EvalError(f"A batch must hold all its columns, but the config takes some from {path}.")
    return recipe.finish(rows_of(frame, recipe.data, request.keys, Unit(name, start), device))

from functools import partial
from io import BytesIO

import pytest

from evalstream.errors import EvalError
from evalstream.sources.text import open_text, strip_compression


class Texts:
    """Reads files whose format is their extension. Columns are given as `name="role"`."""

    def __init__(self, batch_bytes):
        self.batch_bytes = batch_bytes

    def open(self, name, content, expected=()):
        data = content.encode() if isinstance(content, str) else content
        return open_text(partial(BytesIO, data), name, strip_compression(name).rpartition(".")[2], expected)

    def tables(self, name, content, /, **roles):
        file = self.open(name, content, roles)
        spelled = {column.casefold(): column for column in file.columns}
        return list(file.read([(spelled[column], role) for column, role in roles.items()], self.batch_bytes, None))

    def columns(self, name, content, /, **roles):
        tables = self.tables(name, content, **roles)
        return [[value for table in tables for value in table.column(i).to_pylist()] for i in range(len(roles))]

    def refusal(self, name, content, /, **roles):
        with pytest.raises(EvalError) as error:
            self.tables(name, content, **roles)
        return str(error.value)


@pytest.fixture(params=[1 << 24, 32], ids=["one block", "tiny blocks"])
def texts(request):
    """No result may depend on where blocks are cut."""
    return Texts(request.param)

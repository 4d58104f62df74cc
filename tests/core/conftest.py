import pytest

from riskmon_core.tables import open_table


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.fixture
def column(saved):
    def read(*cells):
        rows = "".join(f'{row},"{cell}"\n' for row, cell in enumerate(cells))
        return open_table(saved("id,x\n" + rows), "the table").column("x")

    return read

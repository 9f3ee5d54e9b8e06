import pytest

from mmm_pipeline.tables import read_table


@pytest.fixture
def table_of(tmp_path):
    def table_of(content, expect=("a", "b"), **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, expect, **options)

    return table_of


@pytest.fixture
def column_of(table_of):
    """A table whose column `a` has these cells, and whose column `b` has `beside` throughout."""

    def column_of(cells, separator=";", beside="x"):
        return table_of(f"a{separator}b\n" + "".join(f'"{cell}"{separator}"{beside}"\n' for cell in cells))

    return column_of

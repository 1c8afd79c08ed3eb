import numpy as np
import pytest

from ifonly import IfonlyError
from ifonly.storage.tensor_file import TensorFile


@pytest.mark.parametrize("nested", [None, "all"])
def test_equal_contents_give_equal_bytes_and_come_back(tmp_path, nested):
    kind = TensorFile("test", 1, "a test file", "Write it again.", nested)
    arrays = {"strided": np.arange(12).reshape(3, 4).T, "scalar": np.array(1.5)}
    parts = {"unit": "°C", "odd": '"\n\x01\x7f\\', "c": "3", "d": "4"}
    for name in "abcd":
        kind.write(tmp_path / name, arrays, **parts)
    assert len({(tmp_path / name).read_bytes() for name in "abcd"}) == 1
    with kind.opened(tmp_path / "a") as (stored, header):
        assert parts.items() <= header.items()
        for name, array in arrays.items():
            np.testing.assert_array_equal(stored[name], array, strict=True)


def test_a_folder_is_refused(tmp_path):
    kind = TensorFile("test", 1, "a test file", "Write it again.")
    with pytest.raises(IfonlyError, match="Cannot read"), kind.opened(tmp_path):
        pass

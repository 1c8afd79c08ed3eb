import os
import stat

import pytest

from ifonly import IfonlyError
from ifonly.storage.files import replacing, write_text


def test_a_failure_leaves_the_old_file_whole(tmp_path):
    write_text(path := tmp_path / "page", "old")
    with pytest.raises(ZeroDivisionError), replacing(path) as scratch:
        scratch.write_text("half")
        raise ZeroDivisionError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="links, pipes and modes are POSIX's")
class TestWhatIsReplaced:
    def test_a_private_file_stays_private(self, tmp_path):
        (path := tmp_path / "page").touch(0o600)
        write_text(path, "new")
        assert stat.S_IMODE(path.stat().st_mode) == 0o600

    def test_a_link_is_written_through(self, tmp_path):
        write_text(tmp_path / "page", "old")
        (link := tmp_path / "latest").symlink_to("page")
        write_text(link, "new")
        assert link.is_symlink() and (tmp_path / "page").read_text() == "new"

    def test_a_pipe_or_device_is_not_replaced_by_a_file(self, tmp_path):
        os.mkfifo(path := tmp_path / "pipe")
        with pytest.raises(IfonlyError, match="Cannot write"):
            write_text(path, "new")
        assert path.is_fifo()

"""Writing one file keeps its mode and its links."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from colocast import InputError
from colocast.core.files import write_file


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o666])
def test_the_mode_is_kept_and_the_temporary_file_is_private(tmp_path, mode):
    target = tmp_path / "risks.csv"
    target.write_text("old")
    target.chmod(mode)

    def generate_chunks():
        (temporary,) = (path for path in tmp_path.glob(".writing-*") if path.suffix != ".lock")
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600
        yield b"new"

    write_file(target, generate_chunks())
    assert (stat.S_IMODE(target.stat().st_mode), target.read_text()) == (mode, "new")
    assert list(tmp_path.iterdir()) == [target]


def test_a_new_file_follows_the_umask(tmp_path):
    (tmp_path / "expected").touch()
    write_file(tmp_path / "new/actual", b"x")
    assert (tmp_path / "new/actual").stat().st_mode == (tmp_path / "expected").stat().st_mode


@pytest.mark.parametrize("content", [b"", b"new", b"longer than the old content"])
@pytest.mark.parametrize("link_type", ["symlink_to", "hardlink_to"])
def test_links_are_written_through(tmp_path, link_type, content):
    target, link = tmp_path / "target.csv", tmp_path / "link.csv"
    target.write_text("old risks")
    getattr(link, link_type)(target)
    write_file(link, content)
    assert link.samefile(target)
    assert target.read_bytes() == content


def test_a_dangling_link_gets_its_target_and_a_loop_is_refused(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write_file(tmp_path / "link", b"new")
    assert (tmp_path / "target").read_text() == "new"
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match="Cannot write"):
        write_file(tmp_path / "loop", b"new")


def test_a_failure_leaves_a_hard_linked_file_unchanged(tmp_path):
    def generate_chunks():
        yield b"new"
        raise MemoryError

    (tmp_path / "target").write_text("old")
    (tmp_path / "link").hardlink_to(tmp_path / "target")
    with pytest.raises(MemoryError):
        write_file(tmp_path / "link", generate_chunks())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_a_fifo_is_written_through(tmp_path):
    os.mkfifo(fifo := tmp_path / "pipe.csv")
    with ThreadPoolExecutor(1) as executor:
        received = executor.submit(fifo.read_bytes)
        write_file(fifo, [b"a", b"b"])
    assert (received.result(), fifo.is_fifo()) == (b"ab", True)


def test_a_fifo_waits_for_a_reader_that_opens_late(tmp_path):
    os.mkfifo(fifo := tmp_path / "pipe.csv")
    content = b"x" * 200_000  # more than the pipe's buffer
    with ThreadPoolExecutor(1) as executor:
        writing = executor.submit(write_file, fifo, content)
        with pytest.raises(TimeoutError):
            writing.result(timeout=0.2)
        assert fifo.read_bytes() == content


def test_a_fifo_without_a_reader_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr("colocast.core.files.single._FIFO_TIMEOUT_SECONDS", 0.05)
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(InputError, match="no process opened this FIFO"):
        write_file(tmp_path / "pipe.csv", b"x")


def run_writer(path, content, **options):
    code = (
        "import os, pathlib, colocast.core.files as files\n"
        f"files.write_file(pathlib.Path({str(path)!r}), {content})"
    )
    return subprocess.run([sys.executable, "-c", code], **options)


def test_dev_stdout_appends_where_the_shell_does(tmp_path):
    (tmp_path / "log").write_text("old ")
    with (tmp_path / "log").open("ab") as log:
        run_writer("/dev/stdout", b"new", stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "old new"


def test_the_next_write_removes_what_a_killed_one_left(tmp_path):
    (target := tmp_path / "risks.csv").write_text("old")
    assert run_writer(target, "(os.kill(os.getpid(), 9) for _ in 'x')").returncode == -9
    assert target.read_text() == "old"
    write_file(target, b"new")
    assert list(tmp_path.iterdir()) == [target]


def test_a_directory_is_refused(tmp_path):
    (tmp_path / "risks.csv").mkdir()
    with pytest.raises(InputError, match="Cannot write"):
        write_file(tmp_path / "risks.csv", b"x")
    assert [path.name for path in tmp_path.iterdir()] == ["risks.csv"]

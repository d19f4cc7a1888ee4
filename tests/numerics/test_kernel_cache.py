"""The compilation cache never fails a run, and never serves stale or corrupt machine code."""

import importlib.util
import itertools
import sys

import pytest

from colocast.numerics import kernel_cache

SOURCE = """
from colocast.numerics.jit import kernel

@kernel
def add_offset(value):
    return value + OFFSET
"""
MODULE_NUMBERS = itertools.count()


@pytest.fixture
def call_kernel(tmp_path, monkeypatch):
    """Import the kernel anew, as a later process would. Return its result and its cache hits."""
    path = tmp_path / "offset_kernel.py"
    path.write_text(SOURCE)

    def call(offset=1):
        kernel_cache._hash_sources.cache_clear()
        spec = importlib.util.spec_from_file_location(f"kernel_{next(MODULE_NUMBERS)}", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        module.OFFSET = offset
        spec.loader.exec_module(module)
        return module.add_offset(10), sum(module.add_offset.stats.cache_hits.values())

    return call


def test_second_import_reads_the_cache(call_kernel):
    assert [call_kernel(), call_kernel()] == [(11, 0), (11, 1)]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("corruption", ["empty", "truncated", "overwritten"])
def test_corrupt_file_is_a_cache_miss_and_is_rewritten(call_kernel, tmp_path, pattern, corruption):
    call_kernel()
    (path,) = tmp_path.rglob(pattern)
    content = path.read_bytes()
    middle = len(content) // 2
    path.write_bytes(
        {
            "empty": b"",
            "truncated": content[:middle],
            "overwritten": content[:middle] + b"\xff" * 64 + content[middle + 64 :],
        }[corruption]
    )
    assert [call_kernel(), call_kernel()] == [(11, 0), (11, 1)]


def test_change_to_a_sibling_module_recompiles(call_kernel, tmp_path):
    call_kernel()
    (tmp_path / "intrinsics.py").write_text("WIDTH = 8")
    assert call_kernel(offset=2) == (12, 0)


def test_failed_write_after_an_upgrade_never_serves_the_old_code(call_kernel, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    call_kernel()
    monkeypatch.setattr(kernel_cache, "__version__", "99.0")
    monkeypatch.setattr(kernel_cache._VerifiedCacheFile, "_save_data", raise_disk_full)
    assert [call_kernel(offset=2), call_kernel(offset=2)] == [(12, 0), (12, 0)]

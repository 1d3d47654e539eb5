import os
import subprocess
import sys

import pytest

PROBE = """
from neighbour import factor
from tonewatch.core.compiled import kernel

@kernel
def scale(x):
    return factor() * x

print(scale(2), sum(scale.stats.cache_hits.values()))
"""


def install(folder, factor):
    folder.mkdir()
    (folder / "probe.py").write_text(PROBE)
    write_neighbour(folder, factor)


def write_neighbour(folder, factor):
    (folder / "neighbour.py").write_text(
        f"from tonewatch.core.compiled import inner\n@inner\ndef factor(): return {factor}\n"
    )


def result_and_cache_hits(folder, home):
    environment = os.environ | {"XDG_CACHE_HOME": str(home / "cache"), "HOME": str(home), "NUMBA_CACHE_DIR": ""}
    return subprocess.check_output([sys.executable, folder / "probe.py"], env=environment, text=True).strip()


@pytest.mark.slow
def test_a_kernel_is_compiled_again_when_a_file_beside_it_changes(tmp_path):
    folder = tmp_path / "install"
    install(folder, factor=2)
    assert result_and_cache_hits(folder, tmp_path) == "4 0"
    assert result_and_cache_hits(folder, tmp_path) == "4 1"
    write_neighbour(folder, factor=30)
    assert result_and_cache_hits(folder, tmp_path) == "60 0"


@pytest.mark.slow
def test_compiled_code_is_cached_where_the_install_cannot_be_written(tmp_path):
    folder = tmp_path / "install"
    install(folder, factor=2)
    blocked = folder / "__pycache__"
    blocked.touch()  # a file in the folder's place blocks even root
    assert result_and_cache_hits(folder, tmp_path) == "4 0"
    assert result_and_cache_hits(folder, tmp_path) == "4 1"
    assert result_and_cache_hits(folder, home=blocked) == "4 0"  # nowhere to cache, and still it runs

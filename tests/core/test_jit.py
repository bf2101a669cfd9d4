import runpy
from pathlib import Path

from numba import config

import nightmoves

SOURCE = "from nightmoves.core.jit import compile_kernel\ndouble = compile_kernel(lambda x: 2 * x)"


def test_a_kernel_runs_in_a_read_only_install_without_a_home(tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # A file instead of a directory blocks even root.
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "module.py").write_text(SOURCE)
    double = runpy.run_path(str(tmp_path / "module.py"))["double"]
    assert (double(21), double.stats.cache_path) == (42, None)


def test_no_other_module_asks_numba_for_a_cache():
    sources = Path(nightmoves.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if b"cache=True" in path.read_bytes()] == ["jit.py"]

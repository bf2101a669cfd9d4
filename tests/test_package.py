"""How the package is put together."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.metadata import version
from pathlib import Path

import nightmoves
from nightmoves.core import extras

SOURCE = Path(nightmoves.__file__).parent
LAYERS = [
    "__main__",
    "cli",
    "benchmarking watching quickstart",
    "training",
    "scanning alerts",
    "reviewing",
    "store",
    "events",
    "inference",
    "models",
    "datasets simulation",
    "tracking",
    "light",
    "report nn",
    "video",
    "core",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def iter_imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                module = f"{node.module}.{alias.name}"
                is_module = (SOURCE.parent / f"{module.replace('.', '/')}.py").exists()
                yield module if is_module else node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_downwards_and_only_video_touches_pyav():
    for path in SOURCE.rglob("*.py"):
        package = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for top, *rest in (name.split(".") for name in iter_imports(path)):
            assert top != "av" or package == "video", path
            if top == "nightmoves" and rest and rest[0] != package:
                assert LEVEL[rest[0]] > LEVEL[package], f"{path} imports {rest[0]}"


def test_no_modules_import_each_other_in_a_cycle():
    """Imports inside functions and for type checking count too."""
    paths = {
        ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in SOURCE.rglob("*.py")
    }
    graph = {name: (paths.keys() & iter_imports(path)) - {name} for name, path in paths.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)


def test_every_name_in_the_api_page_is_there():
    page = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
    table = "".join(re.findall(r"(?m)^\| (.*?) \|", page))
    names = {*re.findall(r"`(\w+)\(", table), *re.findall(r"nightmoves\.(\w+)", page)}
    assert len(names) > 20
    assert names <= set(nightmoves.__all__)
    assert all(getattr(nightmoves, name).__name__ == name for name in nightmoves.__all__)


def list_loaded_modules(*commands):
    script = f"""
import sys
from nightmoves.cli import main
for arguments in {[list(map(str, command)) for command in commands]!r}:
    try:
        main(arguments)
    except SystemExit as stop:
        assert not stop.code, arguments
print(*sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return set(result.stdout.splitlines()[-1].split())


def test_predict_starts_without_heavy_imports(clips_directory):
    loaded = list_loaded_modules(["predict", next(clips_directory.glob("Sit/*"))])
    assert not loaded & {"torch", "numba", "scipy", "matplotlib", "rich"}


def test_base_commands_never_import_pytorch(clips_directory, tmp_path):
    clip = next(clips_directory.glob("Sit/*"))
    loaded = list_loaded_modules(
        [
            "simulate",
            "--out",
            tmp_path / "simulated",
            "--clips=1",
            "--classes=Jump",
            "--size=64x48",
        ],
        ["scan", clip, "--out", tmp_path / "report"],
        ["evaluate", clips_directory, "--out", tmp_path / "scores"],
        ["explain", clip, "--out", tmp_path / "cam.png"],
        ["enhance", clip, tmp_path / "sheet.png", "--compare"],
        ["darken", clip, tmp_path / "dark.mp4"],
        ["stats", clip, "--out", tmp_path / "stats"],
        ["dataset", "check", clips_directory, "--out", tmp_path / "check"],
    )
    assert not loaded & {"torch", "lightning", "skimage", "safetensors"}
    assert (tmp_path / "report/report.html").exists()


def test_a_missing_extra_prints_its_install_line(
    run_command, clips_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    result = run_command("train", clips_directory, "--out", tmp_path)
    assert result.status == 2
    assert 'pip install ".[train]"' in result.err


def test_bundled_weights_are_small_and_name_no_machine():
    files = [file.read_bytes() for file in (SOURCE / "bundled").rglob("*") if file.is_file()]
    assert sum(map(len, files)) < 30e6
    assert not any(b"site-packages" in data for data in files)


def test_the_version(run_command):
    assert run_command("--version").out == f"nightmoves {nightmoves.__version__}\n"
    assert nightmoves.__version__ == version("nightmoves")

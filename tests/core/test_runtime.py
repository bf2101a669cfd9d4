import threading
from concurrent.futures import ThreadPoolExecutor

import onnxruntime
import pytest
from media import create_texture, encode_video, gray_to_rgb

import nightmoves
from nightmoves.core import runtime
from nightmoves.core.errors import UsageError
from nightmoves.core.runtime import CPU_PROVIDER, Provider
from nightmoves.tracking.detector import DETECTOR_GRAPH_PATH

CUDA = "CUDAExecutionProvider"
DIRECTML = "DmlExecutionProvider"


@pytest.fixture
def with_cuda(monkeypatch):
    """ONNX Runtime lists the provider, as its GPU build does even without a GPU."""
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU_PROVIDER.name])
    runtime._preload_libraries.cache_clear()
    yield
    runtime._preload_libraries.cache_clear()
    runtime.get_shared_session.cache_clear()


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("auto", Provider(CUDA)),
        ("cuda:1", Provider(CUDA, 1)),
        (CUDA, Provider(CUDA)),
        ("CPU", CPU_PROVIDER),
        ("cuda:x", None),
        ("openvino", None),
    ],
)
def test_a_device_names_an_installed_provider(with_cuda, device, expected):
    assert Provider.from_device(device) == expected


def test_every_network_gets_the_provider(with_cuda, monkeypatch, clips_directory):
    requested_providers, session = {}, onnxruntime.InferenceSession

    def create_cpu_session(path, options, providers, **keywords):
        requested_providers[path] = providers
        opened = session(path, options, [CPU_PROVIDER.name])
        opened.get_providers = lambda: [CUDA]
        return opened

    monkeypatch.setattr(onnxruntime, "InferenceSession", create_cpu_session)
    clip = next(clips_directory.glob("Walk/*"))
    for call, network_count in (
        (nightmoves.predict, 3),
        (nightmoves.scan, 3),
        (nightmoves.track, 2),
    ):
        runtime.get_shared_session.cache_clear()
        requested_providers.clear()
        result = call(clip, device="cuda:1")
        assert result if call is nightmoves.predict else list(result)
        assert list(requested_providers.values()) == [[(CUDA, {"device_id": 1})]] * network_count


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_an_error():
    with pytest.raises(UsageError, match="cannot start"):
        runtime.create_session(DETECTOR_GRAPH_PATH, 1, Provider("VitisAIExecutionProvider"))


@pytest.mark.parametrize("error_type", [RuntimeError, ValueError])
def test_a_provider_error_at_startup_is_not_retried_on_the_cpu(
    with_cuda, monkeypatch, capsys, error_type
):
    create = onnxruntime.InferenceSession._create_inference_session

    def fail_on_cuda(session, providers, *arguments):
        if providers != [CPU_PROVIDER.name]:
            raise error_type("driver too old")
        create(session, providers, *arguments)

    session_type = onnxruntime.InferenceSession
    monkeypatch.setattr(session_type, "_create_inference_session", fail_on_cuda)
    monkeypatch.setattr(session_type, "_fallback_providers", [CPU_PROVIDER.name], raising=False)
    with pytest.raises(UsageError, match=r"cannot start CUDA.*driver too old"):
        runtime.create_session(DETECTOR_GRAPH_PATH, 1, Provider(CUDA))
    assert capsys.readouterr().out == ""


def test_cuda_libraries_are_preloaded_once_and_off_stdout(with_cuda, monkeypatch, capsys):
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load libcudart"))
    Provider.from_device("cpu")
    assert capsys.readouterr() == ("", "")
    Provider.from_device("cuda")
    Provider.from_device("cuda:1")
    assert capsys.readouterr() == ("", "Failed to load libcudart\n")


@pytest.mark.parametrize(("name", "is_concurrent"), [(DIRECTML, False), (CPU_PROVIDER.name, True)])
def test_only_directml_runs_are_serialised(monkeypatch, name, is_concurrent):
    # Both threads pass the barrier only if their runs overlap.
    barrier = threading.Barrier(2, timeout=60 if is_concurrent else 0.2)

    class FakeSession:
        def __init__(self, path, options, providers, **keywords):
            assert options.enable_mem_pattern == (name != DIRECTML)

        def get_providers(self):
            return [name]

        def run(self, output_names, inputs):
            barrier.wait()

    monkeypatch.setattr(onnxruntime, "InferenceSession", FakeSession)
    session = runtime.create_session(DETECTOR_GRAPH_PATH, 1, Provider(name))
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(session.run, None, {}) for _ in range(2)]
    errors = [type(future.exception()) for future in futures]
    assert errors == [type(None) if is_concurrent else threading.BrokenBarrierError] * 2


@pytest.mark.parametrize("name", ["predict", "scan", "track"])
def test_the_error_for_an_unknown_device_lists_the_installed_ones(run_command, name, tmp_path):
    result = run_command(
        name,
        encode_video(tmp_path / "a.mp4", [gray_to_rgb(create_texture(48, 64))] * 3),
        "--device",
        "abacus",
    )
    assert result.status == 2
    assert "no device 'abacus' here; use " in result.err

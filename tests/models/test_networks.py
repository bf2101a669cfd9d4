from dataclasses import replace

import pytest
import seeded
import torch

from nightmoves.benchmarking.paper import TABLE_1
from nightmoves.models.appearance.cam import compute_grad_cam
from nightmoves.models.appearance.networks.efficient3d import ShuffleNet3d
from nightmoves.models.appearance.networks.registry import get_architecture, list_architectures
from nightmoves.nn.hardware import SafeConvolutions, optimize_for_inference


def count_parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize(
    ("name", "label_count", "submodule", "expected"),
    [
        ("vgg-ts", 11, "rgb", 134_305_611),
        ("vgg-ts", 11, "flow", 134_315_403),
        ("tsn", 1000, "rgb", 11_295_240),
        ("i3d-ts", 400, "rgb", 12_697_264),
        ("i3d-ts", 400, "flow", 12_675_312),
        ("c3d", 487, "", 79_991_015),
        ("s3d", 400, "", 8_320_048),
        ("shufflenet3d", 600, "", 1_521_504),
        ("squeezenet3d", 600, "", 2_145_560),
        ("resnet3d-18", 400, "", 33_371_472),
        ("i3d", 400, "", 12_697_264),
        ("resnet3d-50", 400, "", 47_018_576),
        ("resnet3d-101", 400, "", 86_064_720),
        ("p3d-199", 400, "", 66_492_240),
        ("resnext3d-101", 400, "", 48_340_816),
    ],
)
def test_parameter_counts_are_the_published_ones(name, label_count, submodule, expected):
    with torch.device("meta"):
        assert (
            count_parameters(get_architecture(name).build(label_count).get_submodule(submodule))
            == expected
        )


def test_shufflenets_other_widths():
    assert [count_parameters(ShuffleNet3d(600, width)) for width in (0.5, 1.5, 2)] == [
        545_772,
        2_924_916,
        4_758_888,
    ]


def make_example(architecture, size, batch=1):
    transform = replace(
        architecture.transform,
        size=size if size in architecture.sizes else architecture.transform.size,
    )
    return torch.randn(batch, *transform.shape)


ARCHITECTURE_NAMES = [*list_architectures(), "tsn:resnet18.a1_in1k"]
# The largest networks, whose code the smaller ones share. The meta device checks their shapes.
SLOW_NAMES = ("vgg-ts", "resnet3d-101", "mvit-v1-b", "mvit-v2-s", "swin3d-s", "swin3d-b")


@pytest.mark.parametrize("name", SLOW_NAMES)
def test_the_largest_networks_have_an_activation_map(name):
    architecture = get_architecture(name)
    with torch.device("meta"):
        network, clip = architecture.build(5).eval(), make_example(architecture, 64)
    _, rows, columns = compute_grad_cam(network, architecture, clip, 0).shape
    assert rows == columns > 1


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] if name in SLOW_NAMES else [])
        for name in ARCHITECTURE_NAMES
    ],
)
def test_optimized_logits_are_equal_and_the_activation_map_varies(name, skip_weight_initialization):
    torch.manual_seed(0)
    architecture, outputs = get_architecture(name), []
    network, clip = seeded.fill_weights(architecture.build(5)), make_example(architecture, 64)
    with torch.inference_mode():
        optimized_logits = optimize_for_inference(network, torch.float32)(clip)
    network.register_forward_hook(lambda *call: outputs.append(call[-1]))
    heatmap = compute_grad_cam(network, architecture, clip, int(optimized_logits.argmax()))
    (plain,) = outputs
    assert plain.shape == (1, 5)
    assert torch.allclose(plain, optimized_logits, rtol=1e-3, atol=1e-4)
    assert heatmap.ndim == 3
    assert heatmap.shape[1] == heatmap.shape[2] > 1
    assert heatmap.std() > 0


@pytest.mark.parametrize("name", TABLE_1)
def test_the_papers_networks_take_any_size(name):
    with torch.device("meta"), torch.no_grad():
        architecture = get_architecture(name)
        network = architecture.build(3)
        for size in (32, 75, 224):
            assert network(make_example(architecture, size, batch=2)).shape == (2, 3)


@pytest.mark.parametrize(
    ("kernel", "stride", "frames"), [(3, 1, 2), (3, 2, 1), (7, 2, 7), (7, 1, 2), (7, 2, 17)]
)
def test_half_precision_gradients_are_correct_for_few_frames(kernel, stride, frames):
    torch.manual_seed(0)
    layer, x = (
        torch.nn.Conv3d(16, 32, kernel, stride, kernel // 2),
        torch.randn(4, 16, frames, 9, 9),
    )
    (expected,) = torch.autograd.grad(layer.double()(x.double()).square().sum(), layer.weight)
    with torch.autocast("cpu", torch.bfloat16), SafeConvolutions():
        loss = layer.float()(x).float().square().sum()
    assert (torch.autograd.grad(loss, layer.weight)[0] - expected).norm() < 0.02 * expected.norm()


def test_the_map_of_a_resnet_is_the_plain_cam():
    architecture = get_architecture("resnet3d-18")
    network, clip = seeded.fill_weights(architecture.build(4)), make_example(architecture, 48)
    features = torch.nn.Sequential(*list(network.children())[:5])(clip)[0]
    plain = torch.einsum("k,kthw->thw", network.fc.weight[1], features)
    assert torch.allclose(compute_grad_cam(network, architecture, clip, 1), plain, atol=1e-5)

"""The figures that the ARID paper (Xu et al., arXiv 2006.03876) reports, in percent."""

from collections.abc import Collection

from nightmoves.core.labels import ARID_LABELS, normalize_label

TABLE_1 = {
    "vgg-ts": (32.08, 90.76),
    "tsn": (57.96, 94.17),
    "i3d-ts": (72.78, 99.39),
    "c3d": (40.34, 94.17),
    "s3d": (42.16, 93.44),
    "shufflenet3d": (44.35, 93.44),
    "squeezenet3d": (50.18, 94.17),
    "resnet3d-18": (54.68, 96.60),
    "i3d": (68.29, 97.69),
    "resnet3d-50": (71.08, 99.39),
    "resnet3d-101": (71.57, 99.03),
    "p3d-199": (71.93, 98.66),
    "resnext3d-101": (74.73, 98.54),
}
"""Top-1 and top-5 on ARID."""

ENHANCED_ARCHS = ("c3d", "i3d", "resnet3d-101", "resnext3d-101")
"""The models of Tables 2 and 3, which give top-1 in this order."""

TABLE_2 = {
    "dark": (21.13, 27.90, 42.48, 44.90),
    "dark-gic": (21.64, 41.79, 50.78, 58.62),
    "raw": (50.13, 54.64, 61.70, 63.80),
}
TABLE_3 = {
    "gic": (44.09, 69.14, 75.15, 78.06),
    "he": (39.49, 63.67, 65.49, 75.82),
    "lime": (39.61, 73.02, 75.45, 77.40),
    "bimef": (45.23, 68.89, 68.28, 73.39),
    "kind": (46.64, 67.55, 70.59, 69.62),
}

_COMMON_FOOTNOTES = (
    "The paper says that it averages three splits, but its code trains on split 1 alone, and most "
    "of its ARID accuracies are whole numbers of that split's 823 test clips.",
    "The authors' code tests RGB models without the normalisation that it trains with, and on "
    "random crops. Here training and test share one normalisation, and the crop is the centre.",
    "The authors' ResNet-50 is an inflated 2-D network, whereas this one is Hara's. They released "
    "no code for TSN, S3D, ShuffleNet, SqueezeNet or P3D, and their flow is TV-L1.",
)
FOOTNOTES = {
    "ARID": (
        *_COMMON_FOOTNOTES,
        "The paper's figures are for ARID v1; v1.5 has more clips and other splits.",
        "The authors' LIME and BIMEF scripts differ from the published methods used here, their "
        "GIC script defaults to γ = 10, and their KinD had weights trained on LOL.",
    ),
    "HMDB51": (
        *_COMMON_FOOTNOTES,
        "The authors darken luma alone, with unseeded γ. Here Equation 1 darkens each colour.",
    ),
}


def recognise_dataset(labels: Collection[str]) -> str | None:
    """Return ARID or HMDB51 if `labels` are its classes, so that the paper's figures apply."""
    keys = set(map(normalize_label, labels))
    if keys == set(map(normalize_label, ARID_LABELS)):
        return "ARID"
    return "HMDB51" if len(keys) == 51 and {"brush_hair", "flic_flac"} <= keys else None


def get_reported_accuracy(
    dataset: str | None, arch: str, condition: str
) -> tuple[float | None, float | None]:
    """The paper's top-1 and top-5 as fractions, where it has them."""
    if dataset == "ARID" and condition == "raw" and arch in TABLE_1:
        return TABLE_1[arch][0] / 100, TABLE_1[arch][1] / 100
    table = {"ARID": TABLE_3, "HMDB51": TABLE_2}.get(dataset or "", {})
    if arch in ENHANCED_ARCHS and condition in table:
        return table[condition][ENHANCED_ARCHS.index(arch)] / 100, None
    return None, None

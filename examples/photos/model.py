"""From the bytes of a JPEG or a PNG to its five likeliest classes, in a form that traces."""

import torch
import torch.nn.functional as F
import torchvision

RGB = torchvision.io.ImageReadMode.RGB.value
PRESET = torchvision.models.ResNet18_Weights.DEFAULT.transforms()


# PyTorch cannot trace torchvision's op, so it goes into the archive under tgexport's name.
@torch.library.custom_op("tgexport::decode_image", mutates_args=())
def decode_image(data: torch.Tensor, mode: int, apply_exif_orientation: bool) -> torch.Tensor:
    return torch.ops.image.decode_image(data, mode, apply_exif_orientation).contiguous()


@decode_image.register_fake
def _(data: torch.Tensor, mode: int, apply_exif_orientation: bool) -> torch.Tensor:
    height, width = (torch.library.get_ctx().new_dynamic_size(min=1) for _ in range(2))
    return data.new_empty((mode, height, width))


class Preprocess(torch.nn.Module):
    """What PRESET does to the decoded file. Its own code branches on sizes."""

    def forward(self, file: torch.Tensor) -> torch.Tensor:
        image = decode_image(file, RGB, True)[None].float()
        shorter = torch.sym_min(*image.shape[2:])
        sides = [torch.sym_max(256 * side // shorter, 256) for side in image.shape[2:]]
        image = F.interpolate(image, sides, mode="bilinear", antialias=True)
        for axis, side in enumerate(sides, 2):
            half, is_odd = (side - 224) // 2, (side - 224) % 2
            start = half + is_odd * (half % 2)  # as Python rounds
            image = image.index_select(axis, start + torch.arange(224))
        mean, deviation = torch.tensor([PRESET.mean, PRESET.std])[:, :, None, None]
        return (image.round() / 255 - mean) / deviation


class Classifier(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.preprocess, self.network = Preprocess(), network

    def forward(self, file: torch.Tensor) -> dict[str, torch.Tensor]:
        probabilities, classes = self.network(self.preprocess(file))[0].softmax(0).topk(5)
        return {"probabilities": probabilities, "classes": classes}


def trace(model: torch.nn.Module) -> torch.export.ExportedProgram:
    example = torch.zeros(100, dtype=torch.uint8)
    return torch.export.export(
        model.eval(), (example,), dynamic_shapes=({0: torch.export.Dim("n")},)
    )


def torchvision_preprocess(file: torch.Tensor) -> torch.Tensor:
    return PRESET(torchvision.io.decode_image(file, "RGB", apply_exif_orientation=True))[None]


def made_up_photo(height: int, width: int, extension: str) -> torch.Tensor:
    """A file of blotches of every scale, which compresses about as a photograph does."""
    layers = [
        F.interpolate(torch.randn(1, 3, n, n), (height, width), mode="bicubic") / n**0.5
        for n in (3, 12, 50, 200)
    ]
    image = (128 + 80 * torch.cat(layers).sum(0)).clamp(0, 255).to(torch.uint8)
    is_png = extension == "png"
    return torchvision.io.encode_png(image) if is_png else torchvision.io.encode_jpeg(image, 90)

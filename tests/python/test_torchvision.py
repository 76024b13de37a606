"""Code that uses torchvision exports as it is written."""

import numpy as np
import pytest
import torch
from exporting import assert_agrees, export
from torch.nn.functional import interpolate
from torchvision import io, models, ops, tv_tensors
from torchvision.transforms import v2

SIDES = [(40, 60), (61, 33), (32, 32), (9, 100)]


def picture(height, width, channels=3):
    coarse = torch.rand(1, channels, 5, 5, generator=torch.Generator().manual_seed(height)) * 255
    return interpolate(coarse, (height, width), mode="bilinear")[0].to(torch.uint8)


def check_on_files(model, encode=io.encode_jpeg, tolerance=1e-5):
    package = export(model, encode(picture(50, 70)), dynamic="dim0")
    for sides in SIDES:
        assert_agrees(package, model, encode(picture(*sides)), tolerance=tolerance)
    return package


@pytest.mark.parametrize("encode", [io.encode_png, lambda x: torch.ops.image.encode_png(x, 3)])
def test_encoding(encode):
    package = export(encode, picture(8, 9), dynamic=["dim1", "dim2"])
    image = picture(21, 1)
    assert torch.equal(io.decode_png(torch.from_numpy(package(image))), image)


def test_decoding_and_a_bicubic_resize():
    def model(data):
        image = io.decode_jpeg(data)
        return v2.functional.resize(image, [24, 24], v2.InterpolationMode.BICUBIC, antialias=True)

    package = check_on_files(model)
    grey = io.encode_jpeg(picture(30, 30, 1))
    np.testing.assert_array_equal(package(grey.numpy().tobytes()), model(grey))


@pytest.mark.parametrize("size", [{"size": 36}, {"size": 20, "max_size": 44}])
def test_a_pipeline_of_transforms(size):
    steps = v2.Compose(
        [
            *(v2.ToImage(), v2.Resize(**size), v2.CenterCrop(31)),
            *(v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.4, 0.5, 0.6], [0.2] * 3)),
        ]
    )
    check_on_files(lambda data: steps(io.decode_image(data, mode="RGB")) + 0, io.encode_png)


@pytest.mark.parametrize(
    "weights", [models.ResNet18_Weights, models.segmentation.FCN_ResNet50_Weights]
)
def test_the_preset_of_some_weights(weights):
    preset = weights.DEFAULT.transforms()
    # It rounds to uint8 on the way, so a value at a half may go either way.
    check_on_files(lambda data: preset(io.decode_jpeg(data)), tolerance=1.01 / 255 / 0.224)


def test_a_png_of_sixteen_bits_is_traced_as_one(tmp_path):
    from PIL import Image

    Image.fromarray(np.arange(600, dtype=np.uint16).reshape(20, 30) * 99).save(tmp_path / "a.png")
    data = io.read_file(tmp_path / "a.png")
    assert_agrees(export(io_float, data, dynamic="dim0"), io_float, data)


def io_float(data):
    return io.decode_png(data).float()


def test_files_are_touched_only_when_the_package_runs(tmp_path):
    source, target = str(tmp_path / "in.png"), str(tmp_path / "out.png")

    def model(shift):
        io.write_png(io.read_image(source) + shift, target)
        return shift + 1

    io.write_png(picture(8, 8), source)
    package = export(model, one := torch.ones(1, dtype=torch.uint8))
    assert not (tmp_path / "out.png").exists()
    io.write_png(picture(5, 6), source)
    package(one)
    assert torch.equal(io.read_image(target), picture(5, 6) + 1)


def test_a_size_from_a_random_number():
    def model(x):
        side = 14 * torch.randint(16, 19, (1,)).item()
        return interpolate(x, (side, side), mode="bilinear")

    package = export(model, x := torch.rand(1, 3, 20, 20))
    results = [package(x) for _ in range(40)]
    assert {y.shape[2] for y in results} == {224, 238, 252}
    expected = interpolate(x, results[0].shape[2:], mode="bilinear")
    np.testing.assert_allclose(results[0], expected, atol=1e-5)


def test_a_histogram_of_any_length():
    package = export(lambda x: torch.histc(x, 7), torch.randn(50), dynamic="dim0")
    assert_agrees(package, lambda x: torch.histc(x, 7), torch.randn(999))


@pytest.mark.parametrize("is_batched", [False, True])
def test_non_maximum_suppression(is_batched):
    def model(boxes, scores, kinds):
        if is_batched:
            return ops.batched_nms(boxes, scores, kinds, 0.4)
        return kinds[ops.nms(boxes, scores, 0.4)]

    def detections(count):
        corners = torch.rand(count, 2) * 50
        boxes = torch.cat([corners, corners + 5 + torch.rand(count, 2) * 20], 1)
        return boxes, torch.randperm(count).float(), torch.randint(3, (count,))

    torch.manual_seed(0)
    package = export(model, *detections(20), dynamic="dim0=n")
    for count in (0, 1, 90, 1300):
        assert_agrees(package, model, *detections(count))


def test_all_that_is_replaced_is_put_back_after_a_failure():
    functions = v2.functional.resize_image, torch.cond, torch.while_loop
    before = [function.__code__ for function in functions]
    with pytest.raises(Exception, match="ZeroDivisionError"):
        export(lambda x: (v2.functional.resize(x, 9), 1 / 0), picture(3, 4), dynamic="dim1")
    assert [function.__code__ for function in functions] == before
    assert not torch.compiler.is_exporting()


def test_boxes_are_transformed_as_boxes():
    steps = v2.Compose([v2.RandomHorizontalFlip(1), v2.Resize((10, 30))])

    def boxes(count):
        corners = torch.rand(count, 4) * 9 + torch.tensor([0, 0, 10, 10])
        return tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=(20, 20))

    package = export(steps, boxes(3), dynamic="dim0=n:1..9")
    given = boxes(5)
    np.testing.assert_allclose(package(given), steps(given), atol=1e-5)

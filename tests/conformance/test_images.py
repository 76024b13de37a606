"""The image ops in exported models, against torchvision."""

import numpy as np
import pytest
import torch
from harness import GUARD_FAILED, Failure, Library, arrays, of_function
from model import PRESET, Preprocess, made_up_photo, torchvision_preprocess, trace
from pictures import expected, pictures, refused_pictures

PICTURES = pictures()


def as_array(file):
    return np.frombuffer(file, np.uint8)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("mode", range(5))
def test_each_picture_in_each_mode(mode, dtype, tmp_path):
    text = f"""dim n
        input file: uint8[n]
        image: {dtype}[?, ?, ?] = decode_image(file, {mode}, True)
        reals = to(image, float32)
        output image
        output reals"""
    with Library(text, tmp_path, "cc" if mode % 2 else "tcc") as library:
        for name, file in PICTURES.items():
            want = expected(file, mode, True)
            if want is not None and want.dtype == dtype:
                for got in library([as_array(file)]):
                    np.testing.assert_array_equal(got, want.transpose(2, 0, 1), name)
                continue
            with pytest.raises(Failure) as caught:
                library([as_array(file)])
            assert caught.value.status == GUARD_FAILED, name


def test_refusals_reach_the_caller_with_the_line(tmp_path):
    with Library("dim n\ninput f: uint8[n]\ny = decode_image(f, 1)\noutput y", tmp_path) as library:
        for file, message in refused_pictures().values():
            with pytest.raises(Failure, match="^status 3: decode_image: .*model.tg:3") as caught:
                library([as_array(file)])
            assert message in str(caught.value)


@pytest.mark.parametrize("decomposes", [False, True])
def test_the_example_preprocesses_as_torchvision(decomposes, tmp_path):
    torch.manual_seed(0)
    program = trace(Preprocess())
    with Library(program.run_decompositions() if decomposes else program, tmp_path) as library:
        for height, width in [(375, 500), (641, 333), (320, 320), (1, 1), (256, 259), (40, 900)]:
            for extension in "jpg", "png":
                file = made_up_photo(height, width, extension)
                error = np.abs(library([file.numpy()])[0] - torchvision_preprocess(file).numpy())
                assert error.max() < 1.001 / 255 / min(PRESET.std)  # a grey level, at a tie
                assert error.mean() < 1e-4


@torch.library.custom_op("tgexport::read_file", mutates_args=())
def read_file(path: str) -> torch.Tensor:
    return torch.ops.image.read_file(path).clone()


@torch.library.custom_op("tgexport::write_file", mutates_args=())
def write_file(path: str, content: torch.Tensor) -> None:
    torch.ops.image.write_file(path, content)


read_file.register_fake(
    lambda path: torch.empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.uint8)
)
write_file.register_fake(lambda path, content: None)


def test_files_are_touched_in_order(tmp_path):
    path = str(tmp_path / "file.bin")

    def model(x):
        before = read_file(path)
        write_file(path, x)
        between = read_file(path)
        write_file(path, x + 1)
        return before, between

    x = torch.arange(5, dtype=torch.uint8)
    (tmp_path / "file.bin").write_bytes(b"old")
    with Library(of_function(model, [(x,)]).trace(), tmp_path) as library:
        assert [a.tobytes() for a in library(arrays(x))] == [b"old", bytes(range(5))]
        assert [file["access"] for file in library.manifest["files"]] == ["read", "write"] * 2
    assert (tmp_path / "file.bin").read_bytes() == bytes(range(1, 6))

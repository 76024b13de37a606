"""Small image files of every kind. As a script, writes them with torchvision's results.

The fixtures are described in `write_fixtures`. PNG is written here, since Pillow can make only some
of its kinds.
"""

import io
import itertools
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import torch
import torchvision  # noqa: F401 (it registers the ops)
from PIL import Image

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/images"
MODES = UNCHANGED, GRAY, GRAY_ALPHA, RGB, RGB_ALPHA = range(5)
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
FRAME, SCAN, END = b"\xff\xc0", b"\xff\xda", b"\xff\xd9"  # JPEG's markers
TALL = 35  # more rows than the decoders turn at once

# Each kind's colour type, channels and bit depths.
PNG_KINDS = {
    "gray": (0, 1, (1, 2, 4, 8, 16)),
    "rgb": (2, 3, (8, 16)),
    "palette": (3, 1, (1, 2, 4, 8)),
    "gray_alpha": (4, 2, (8, 16)),
    "rgba": (6, 4, (8, 16)),
}
# Each pass's first row and column, and its steps.
ADAM7 = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]


def scene(height, width, channels, depth=8):
    """Slopes that wrap around into edges. No two channels, flips or turns of it are alike."""
    y, x, c = np.ogrid[:height, :width, :channels]
    level = (y * (2900 + 1700 * c) + x * (5300 - 1100 * c) + x * y * 131 + c * 21001) % 65536
    return (level >> (16 - depth)).astype(np.uint16 if depth == 16 else np.uint8)


def exif(orientation, order=">"):
    """A TIFF directory in which the orientation follows another tag."""
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, 2)
    tags = [(0x100, 7), (0x112, orientation)]
    entries = [struct.pack(order + "HHIHH", tag, 3, 1, value, 0) for tag, value in tags]
    return header + b"".join(entries) + bytes(4)


def chunk(name, data=b""):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def gamma(value):
    return chunk(b"gAMA", struct.pack(">I", value))


def filtered(samples, depth):
    """The rows of one pass, with each of the five filters in turn."""
    if depth < 8:
        bits = np.unpackbits(samples, axis=2)[..., -depth:]
        rows = np.packbits(bits.reshape(len(samples), -1), axis=1)
    else:
        rows = samples.astype(f">u{depth // 8}").reshape(len(samples), -1).view(np.uint8)
    step = max(1, samples.shape[2] * depth // 8)
    padded = np.pad(rows.astype(int), ((1, 0), (step, 0)))
    near = left, up, corner = np.stack(
        [padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]]
    )
    paeth = np.choose(abs(left + up - corner - near).argmin(0), near)
    guesses = [0 * left, left, up, (left + up) // 2, paeth]
    return b"".join(
        bytes([y % 5]) + (row - guesses[y % 5][y]).astype(np.uint8).tobytes()
        for y, row in enumerate(rows)
    )


def png(
    kind,
    depth,
    *,
    size=(9, 11),
    interlaced=False,
    transparent=False,
    first=b"",
    last=b"",
    pack=zlib.compress,
):
    """The chunks `first` follow the header, and `last` the pixels."""
    color_type, channels, _ = PNG_KINDS[kind]
    samples = scene(*size, channels, depth)
    passes = [samples[y::dy, x::dx] for y, x, dy, dx in ADAM7] if interlaced else [samples]
    stream = pack(b"".join(filtered(part, depth) for part in passes if part.size))
    header = struct.pack(">IIBBBBB", size[1], size[0], depth, color_type, 0, 0, interlaced)
    chunks = [chunk(b"IHDR", header), first]
    transparency = samples[0, 0].astype(">u2").tobytes()
    if kind == "palette":
        colors = scene(2**depth, 2, 4)[:, 1]
        chunks.append(chunk(b"PLTE", colors[:, :3].tobytes()))
        transparency = colors[:-1, 3].tobytes()  # the last colour is left opaque
    if transparent:
        chunks.append(chunk(b"tRNS", transparency))
    chunks += [chunk(b"IDAT", stream[:9]), chunk(b"IDAT", stream[9:]), last, chunk(b"IEND")]
    return PNG_SIGNATURE + b"".join(chunks)


def segment(marker, data):
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def jpeg(mode="RGB", *, size=(19, 21), first=b"", **options):
    """The segments `first` follow the start of the image. The options are Pillow's."""
    file = io.BytesIO()
    image = Image.frombytes(mode, size[::-1], scene(*size, len(mode)).tobytes())
    image.save(file, "JPEG", **{"optimize": True} | options)
    return file.getvalue()[:2] + first + file.getvalue()[2:]


def patched(file, marker, offset, data):
    """With `data` at `offset` from the first `marker`."""
    at = file.index(marker) + offset
    return file[:at] + data + file[at + len(data) :]


def app1(orientation, order=">"):
    return segment(0xE1, b"Exif\0\0" + exif(orientation, order))


def resampled(subsampling, factors):
    """Pillow cannot sample so, but its blocks will do where their number is the same."""
    return patched(jpeg(size=(30, 31), subsampling=subsampling), FRAME, 11, bytes([factors]))


def with_scans(count):
    """One gray block. Each scan adds a coefficient, or the last bit of one, and all are 0."""

    def scan(first, last, bits):
        return segment(0xDA, bytes([1, 1, 0, first, last, bits])) + b"\x7f"

    refined = count - 64
    tables = [bytes([kind, 1]) + bytes(16) for kind in (0x00, 0x10)]
    parts = [
        segment(0xDB, bytes([0] + [1] * 64)),
        segment(0xC2, struct.pack(">BHHBBBB", 8, 8, 8, 1, 1, 0x11, 0)),
        segment(0xC4, b"".join(tables)),
        *(scan(i, i, 0x01 if i < refined else 0) for i in range(64)),
        *(scan(i, i, 0x10) for i in range(refined)),
    ]
    return b"\xff\xd8" + b"".join(parts) + END


def png_pictures():
    for kind, (_, _, depths) in PNG_KINDS.items():
        transparency = [False] if kind in ("gray_alpha", "rgba") else [False, True]
        for depth, trns, adam7 in itertools.product(depths, transparency, [False, True]):
            name = f"{kind}{depth}" + "_trns" * trns + "_adam7" * adam7
            yield name, png(kind, depth, transparent=trns, interlaced=adam7)
    srgb = chunk(b"sRGB", b"\0")
    for kind, depth in ("gray", 8), ("rgb", 8), ("palette", 4), ("rgba", 16):
        yield f"{kind}{depth}_gamma", png(kind, depth, first=gamma(70000))
        yield f"{kind}{depth}_srgb", png(kind, depth, first=srgb)
    yield "srgb_and_gamma", png("rgb", 8, first=srgb + gamma(45000))
    yield "cicp", png("rgb", 8, first=chunk(b"cICP", b"\1\r\0\1") + gamma(70000) + srgb)
    yield "sbit", png("rgb", 16, first=chunk(b"sBIT", b"\t\t\t") + srgb)
    yield "text", png("gray", 8, first=chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(99999))))
    yield "needless_trns", png("rgba", 8, transparent=True)  # libpng warns of it
    yield "spare_pixels", png("rgb", 8, pack=lambda rows: zlib.compress(rows + bytes(50)))
    yield "spare_bytes", png("rgb", 8, pack=lambda rows: zlib.compress(rows) + b"spare")
    yield "spare_chunk", png("rgb", 8, last=chunk(b"IDAT", b"spare"))
    yield "one_pixel_adam7", png("rgb", 8, size=(1, 1), interlaced=True)
    kinds = itertools.cycle([("rgb", 8), ("gray", 2), ("rgba", 16)])
    for orientation in range(1, 9):
        tag = chunk(b"eXIf", exif(orientation, "<>"[orientation % 2]))
        yield f"exif{orientation}", png(*next(kinds), size=(TALL, 2), first=tag)
    tag = chunk(b"eXIf", exif(6))
    yield "exif6_adam7", png("rgb", 8, size=(TALL, 10), interlaced=True, first=tag)
    yield "exif_after_pixels", png("gray", 8, last=tag)


def jpeg_pictures():
    yield "gray", jpeg("L")
    yield "gray_progressive", jpeg("L", progressive=True)
    for ratio in "4:4:4", "4:2:2", "4:2:0":
        yield "ycc" + ratio.replace(":", ""), jpeg(subsampling=ratio)
    yield "ycc440", resampled("4:2:2", 0x12)
    yield "ycc411", resampled("4:2:0", 0x41)
    yield "rgb", jpeg(keep_rgb=True)
    yield "cmyk", jpeg("CMYK")
    yield "ycck", patched(jpeg("CMYK"), b"Adobe", 11, b"\2")
    yield "progressive", jpeg(progressive=True)
    yield "restarts", jpeg(restart_marker_blocks=1)
    yield "progressive_restarts", jpeg(progressive=True, restart_marker_rows=1)
    yield "most_scans", with_scans(100)
    yield "one_pixel", jpeg(size=(1, 1))
    small = {"size": (TALL, 3)}
    for orientation, order in itertools.product(range(1, 9), "<>"):
        name = f"exif{orientation}_" + ("little" if order == "<" else "big")
        yield name, jpeg(first=app1(orientation, order), **small)
    yield "exif6_cmyk", jpeg("CMYK", first=app1(6), **small)
    yield "exif9", jpeg("L", first=app1(9), **small)
    yield "exif_after_xmp", jpeg("L", first=segment(0xE1, b"<x:xmpmeta/>") + app1(6), **small)
    # libjpeg warns of these four, but their pixels are sound.
    plain = jpeg(**small)
    yield "stray_bytes", plain[:-2].replace(SCAN, b"stray" + SCAN) + b"stray" * 4 + END
    yield "jfif2", patched(plain, b"JFIF", 5, b"\2")
    yield "unknown_transform", patched(jpeg("CMYK", **small), b"Adobe", 11, b"\7")
    yield "zeros_in_scan_header", patched(plain, SCAN, 12, b"\0")


def pictures():
    """{name: bytes} of the files that are to be decoded."""
    return {f"{name}.png": file for name, file in png_pictures()} | {
        f"{name}.jpg": file for name, file in jpeg_pictures()
    }


def refused_pictures():
    """{name: (bytes, a part of the message)} of the files that are refused in mode GRAY."""

    def other(format):
        file = io.BytesIO()
        Image.fromarray(scene(2, 2, 3)).save(file, format)
        return file.getvalue()

    def gray_png(stream, width=2):
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, 8, 0, 0, 0, 0))
        parts = [chunk(b"IDAT", part) for part in (stream[:-4], stream[-4:])]
        return PNG_SIGNATURE + header + b"".join(parts) + chunk(b"IEND")

    row = zlib.compress(b"\0ab")
    plain, progressive = jpeg(), jpeg(progressive=True)
    restarts = jpeg(restart_marker_blocks=1)
    # A frame of three components, in which only the first has a scan.
    gray = jpeg("L")
    at = gray.index(FRAME)
    frame = segment(0xC0, gray[at + 4 : at + 9] + b"\3\1\x11\0\2\x11\0\3\x11\0")
    formats = ["GIF", "WebP", "BMP", "TIFF", "PPM"]
    return {f"other.{name.lower()}": (other(name), f"is {name}, but") for name in formats} | {
        "other.avif": (b"\0\0\0\x1cftypavif\0\0\0\0", "is AVIF, but"),
        "other.heic": (b"\0\0\0\x18ftypheic\0\0\0\0", "is HEIC, but"),
        "other.txt": (b"BMX bikes are not images", "no known image format"),
        "checksum.png": (gray_png(row[:-4] + bytes(4)), "incorrect data check"),
        "few_pixels.png": (gray_png(row, width=3), "Not enough image data"),
        "many_pixels_checksum.png": (gray_png(row[:-4] + bytes(4), width=1), "data check"),
        "wide.png": (gray_png(row, width=1000001), "1..1000000"),
        "huge.png": (gray_png(row, width=2**31 - 1), "max_pixels"),
        "chunk_name.png": (png("gray", 8, first=chunk(b"oops")), "byte 33 has an invalid name"),
        "wild_gamma.png": (png("rgb", 8, first=gamma(5)), "gamma is 5e-05"),
        "huge.jpg": (patched(plain, FRAME, 5, b"\xff\0\xff\0"), "max_pixels"),
        "twelve_bits.jpg": (patched(plain, FRAME, 4, b"\x0c"), "precision 12"),
        "cut_and_ended.jpg": (plain[:-40] + END, "premature end"),
        "lost_restart.jpg": (restarts.replace(b"\xff\xd1", b"\xff\xd2"), "instead of RST1"),
        "lost_scan.jpg": (progressive[: progressive.rindex(SCAN)] + END, "lacks some scans"),
        "lost_components.jpg": (gray[:at] + frame + gray[at + 13 :], "lacks some scans"),
        "many_scans.jpg": (with_scans(101), "more than 100 scans"),
    }


def torchvision_result(file, mode, oriented=False):
    """[height, width, channels], or None if torchvision raises."""
    data = torch.frombuffer(bytearray(file), dtype=torch.uint8)
    try:
        image = torch.ops.image.decode_image(data, mode, oriented)
    except RuntimeError:
        return None
    return image.permute(1, 2, 0).contiguous().numpy()


def with_bytes_for_indices(file):
    indices = np.asarray(Image.open(io.BytesIO(file)))
    header = chunk(b"IHDR", file[16:24] + bytes([8, 3, 0, 0, 0]))
    pixels = chunk(b"IDAT", zlib.compress(filtered(indices[..., None], 8)))
    return PNG_SIGNATURE + header + file[33 : file.index(b"IDAT") - 4] + pixels + chunk(b"IEND")


def expected(file, mode, oriented=False):
    """torchvision's result. Around three of its bugs, it is asked for the same in another way."""
    depth, color_type = file[24:26] if file.startswith(PNG_SIGNATURE) else (8, None)
    has_palette = color_type == PNG_KINDS["palette"][0]
    # It leaves small indices packed, and the rest of each row uninitialised.
    if has_palette and mode == UNCHANGED and depth < 8:
        file = with_bytes_for_indices(file)
    # It counts on an alpha that is not there, with a like result.
    if has_palette and mode in (GRAY_ALPHA, RGB_ALPHA) and b"tRNS" not in file:
        at = file.index(b"IDAT") - 4
        file = file[:at] + chunk(b"tRNS", b"\xff") + file[at:]
    result = torchvision_result(file, mode, oriented)
    # It raises when it must mirror a single channel of uint16.
    if result is None and depth == 16 and oriented and torchvision_result(file, mode) is not None:
        return torchvision_result(file, GRAY_ALPHA, oriented)[..., :1].copy()
    return result


def decoding_fixtures():
    for name, file in pictures().items():
        yield f"decode/{name}", file
        for mode in MODES:
            plain, oriented = expected(file, mode), expected(file, mode, True)
            if plain is not None:
                yield f"{name}/{mode}", plain
            if not np.array_equal(plain, oriented):
                yield f"{name}/{mode}/oriented", oriented
    for name, (file, message) in refused_pictures().items():
        yield f"refuse/{name}", file
        yield f"{name}/message", message.encode()


def encoding_fixtures():
    for channels in 1, 3:
        image = scene(19, 21, channels)
        yield f"encode/{channels}", image
        for quality in 1, 75, 100:
            file = torch.ops.image.encode_jpeg(torch.from_numpy(image).permute(2, 0, 1), quality)
            yield f"encode/{channels}/{quality}", torchvision_result(file.numpy(), UNCHANGED)


def write_fixtures():
    """One zip archive, which has the same bytes each time. Images in it are in .npy format.

    decode/NAME                 a file
    NAME/MODE                   its image, unless torchvision raises
    NAME/MODE/oriented          with the EXIF orientation, if that makes a difference
    refuse/NAME, NAME/message   a file, and a part of its refusal
    encode/CHANNELS             an image
    encode/CHANNELS/QUALITY     what torchvision's JPEG file of it decodes to
    """
    FOLDER.mkdir(exist_ok=True)
    with zipfile.ZipFile(FOLDER / "pictures.zip", "w") as archive:
        for name, value in itertools.chain(decoding_fixtures(), encoding_fixtures()):
            if isinstance(value, np.ndarray):
                np.save(npy := io.BytesIO(), value)
                value = npy.getvalue()
            archive.writestr(zipfile.ZipInfo(name), value, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    write_fixtures()

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from tests.harness.photos import raw_png, saved, stock
from woodqc.errors import InspectionError
from woodqc.inspection.photo import Photo, decode
from woodqc.inspection.view import Crop, View

VIEW = View(width=120, height=64)
PICTURE = stock().photo.resize((120, 64))


def pixels(data, view=VIEW):
    return decode(data, [view]).pixels(view).astype(int)


def failure(data):
    with pytest.raises(InspectionError) as raised:
        decode(data, [VIEW])
    return raised.value


@pytest.mark.parametrize(
    ("kind", "options"),
    [("PNG", {}), ("BMP", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"}), ("WEBP", {"lossless": True})],
)
def test_lossless_formats_give_the_same_pixels(kind, options):
    assert np.array_equal(pixels(saved(PICTURE, kind, **options)), PICTURE)


def test_progressive_and_multi_picture_jpegs_give_the_baseline_pixels():
    baseline = pixels(saved(PICTURE))
    assert np.array_equal(pixels(saved(PICTURE, progressive=True)), baseline)
    pair = saved(PICTURE, "MPO", quality=90, save_all=True, append_images=[ImageOps.invert(PICTURE)])
    assert np.array_equal(pixels(pair), baseline)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_gives_the_upright_photo(kind, orientation):
    def tagged(value):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = value
        return exif

    lying = stock().photo.copy()
    lying.info["exif"] = tagged({6: 8, 8: 6}.get(orientation, orientation)).tobytes()
    data = saved(ImageOps.exif_transpose(lying), kind, exif=tagged(orientation))
    assert decode(data, [VIEW]).size == (1000, 500)
    assert np.abs(pixels(data) - pixels(saved(stock().photo, "PNG"))).mean() < 2.5


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bit_grey_is_scaled(kind):
    grey = np.asarray(PICTURE.convert("L"))
    assert np.array_equal(pixels(saved(Image.fromarray(grey.astype(np.uint16) * 257), kind))[..., 1], grey)


def test_sixteen_bit_colour_is_scaled():
    rows = b"".join(b"\0" + row.tobytes() for row in (np.asarray(PICTURE, np.uint16) * 257).astype(">u2"))
    assert np.array_equal(pixels(raw_png(120, 64, 16, 2, rows)), PICTURE)


def test_cmyk_and_palette_become_rgb():
    assert np.abs(pixels(saved(PICTURE.convert("CMYK"), quality=100)) - PICTURE).mean() < 1
    palette = PICTURE.quantize()
    assert np.array_equal(pixels(saved(palette, "PNG")), palette.convert("RGB"))


def test_what_is_transparent_shows_white():
    layer = PICTURE.convert("RGBA")
    layer.paste((9, 9, 9, 0), (0, 0, 60, 64))
    found = pixels(saved(layer, "PNG"))
    assert (found[:, :60] == 255).all()
    assert np.array_equal(found[:, 60:], np.asarray(PICTURE)[:, 60:])


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_blue_swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    stored = Image.merge("RGB", PICTURE.split()[::-1])
    assert np.abs(pixels(saved(stored, "PNG", icc_profile=red_and_blue_swapped)) - PICTURE).max() <= 1


def test_a_damaged_profile_is_ignored():
    assert np.array_equal(pixels(saved(PICTURE, "PNG", icc_profile=b"no profile")), PICTURE)


def test_a_crop_keeps_enough_resolution():
    view = View(width=120, height=64, crop=Crop(left=0.5, bottom=0.25))
    photo = decode(saved(stock().photo), [view])
    assert photo.image.height >= 0.92 * 4 * 64
    expected = stock().photo.resize(view.size, Image.Resampling.BICUBIC, (500, 0, 1000, 125))
    assert np.abs(photo.pixels(view).astype(int) - expected).mean() < 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.97])
def test_a_file_that_is_cut_off_is_damaged(kind, kept):
    data = saved(PICTURE, kind)
    assert failure(data[: int(len(data) * kept)]).code == "damaged"


def test_a_jpeg_whose_end_was_never_filled_in_is_damaged():
    data = saved(stock().photo)
    assert failure(data[: len(data) // 2].ljust(len(data), b"\0")).code == "damaged"


@pytest.mark.parametrize(
    ("data", "code", "named"),
    [
        (b"", "empty", "empty"),
        (b"image,grade\n", "not_a_photo", "JPEG"),
        (b"\0\0\0\x18ftypheic" + bytes(50), "unsupported_format", "HEIC"),
        (b"II*\0\x10\0\0\0CR\x02\0" + bytes(50), "unsupported_format", "camera raw"),
        (saved(PICTURE, "TIFF", tiffinfo={50706: b"\1\4\0\0"}), "unsupported_format", "camera raw"),
        (saved(PICTURE, "TIFF", tiffinfo={254: 1}), "unsupported_format", "camera raw"),
        (saved(PICTURE.convert("F"), "TIFF"), "unsupported_format", "32-bit"),
        (raw_png(12_000, 11_000, 8, 2), "too_large", "120 megapixels"),
        (raw_png(60_000, 60_000, 8, 2), "too_large", "120 megapixels"),
        (raw_png(70_000, 1, 8, 2), "too_large", "a side"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(data, code, named):
    assert failure(data).code == code
    assert named in str(failure(data))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])
@given(changes=st.dictionaries(st.integers(0, 250), st.integers(0, 255), min_size=1, max_size=4))
def test_a_damaged_header_gives_pixels_or_a_named_failure(kind, changes):
    data = bytearray(saved(PICTURE, kind))
    for position, value in changes.items():
        data[position] = value
    try:
        outcome = pixels(bytes(data)).shape
    except InspectionError as error:
        outcome = error.code
    assert outcome in {(64, 120, 3), "damaged", "not_a_photo", "too_large", "unsupported_format"}


@given(st.integers(1, 300), st.integers(1, 300), st.integers(32, 99), st.floats(0, 0.4), st.floats(0.6, 1))
def test_the_fast_resize_is_pillow_s_bicubic(width, height, side, top, bottom):
    # Mid-tones, for the two clip an overshoot at different steps.
    image = Image.fromarray(np.random.default_rng(side).integers(64, 192, (height, width, 3), np.uint8))
    view = View(width=side + 7, height=side, crop={"top": top, "bottom": bottom})
    expected = np.asarray(image.crop(view.crop.box(image.size)).resize(view.size, Image.Resampling.BICUBIC), int)
    found = Photo(image.size, image).pixels(view)
    # At the rim, Pillow leaves out the weights that fall outside, and kornia gives them to the outermost pixel.
    rim = math.ceil(2 * max(side / (height * (bottom - top)), view.width / width, 1)) + 1
    np.testing.assert_allclose(found[rim:-rim, rim:-rim], expected[rim:-rim, rim:-rim], atol=1)
    np.testing.assert_allclose(found, expected, atol=12)


def test_a_photo_of_the_view_s_size_is_not_changed():
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 120, 3), dtype=np.uint8))
    np.testing.assert_array_equal(Photo(image.size, image).pixels(View(width=120, height=64)), image)

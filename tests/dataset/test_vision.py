"""The transforms of `dataset.vision`: as recorded from MindSpore, and where they depart from it."""

import colorsys

import numpy as np
import pytest

import ms2torch as ms
from ms2torch.dataset import vision
from ms2torch.dataset.vision import c_transforms
from tests.recorded import vision as recording
from tests.recorded.outcomes import assert_as_recorded, recorded

RESULTS = recorded(recording.RECORDING)


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    return recording.names(ms, tmp_path_factory.mktemp("images"))


@pytest.mark.parametrize("call", recording.CALLS)
def test_a_transform_gives_mindspores_result(call, scope):
    # Builds of FFmpeg round the conversion of a frame to RGB in different ways.
    levels = 2 if call.startswith(("read_video(", "DecodeVideo")) else 0
    before = {name: scope[name].copy() for name in "agxb"}
    assert_as_recorded(call, scope, RESULTS[call], levels=levels)
    assert all(np.array_equal(scope[name], before[name]) for name in before)


def test_the_padding_channel_comes_after_each_pixels_own(scope):
    padded = vision.NormalizePad([1], [2])(scope["a"])
    assert np.array_equal(padded, np.dstack([(scope["a"] - 1.0) / 2, 0 * scope["g"]]))


def test_the_hue_of_floats_turns():
    turned = vision.AdjustHue(0.25)(np.float32([[colorsys.hsv_to_rgb(0.9, 0.5, 0.8)]]))
    np.testing.assert_allclose(turned[0, 0], colorsys.hsv_to_rgb(0.15, 0.5, 0.8), atol=1e-5)


def test_the_frames_of_a_video_are_cropped_and_flipped_alike(scope):
    frames = np.stack([scope["a"]] * 6).reshape(2, 3, 9, 12, 3)
    for change in (
        vision.RandomCrop(4),
        vision.RandomResizedCrop(4),
        vision.RandomHorizontalFlip(),
    ):
        changed, again = change(frames, frames[0])
        assert (changed == again[0]).all() and changed.shape[:2] == (2, 3) and len(again) == 3


def test_randaugment_draws_the_papers_operations_at_its_magnitude(scope):
    a, fill, third = scope["a"], (1, 2, 3), 10 / 30
    expected = [vision.Posterize(7), vision.Solarize(255 * (1 - third)), np.copy]
    expected += [vision.AutoContrast(), vision.Equalize()]
    for part in (third, -third):
        kinds = ("Brightness", "Saturation", "Contrast", "Sharpness")
        expected += [getattr(vision, f"Adjust{kind}")(1 + 0.9 * part) for kind in kinds]
        expected += [vision.Rotate(30 * part, fill_value=fill[::-1])]
        for axis in np.eye(2) * part:
            shift, shear = (axis * 150 / 331).tolist(), np.degrees(0.3 * axis).tolist()
            expected += [vision.Affine(0, shift, 1, 0, fill_value=fill)]
            expected += [vision.Affine(0, [0, 0], 1, shear, fill_value=fill)]
    ms.dataset.config.set_seed(1)
    augment = vision.RandAugment(1, 10, fill_value=fill)
    assert {augment(a).tobytes() for _ in range(400)} == {one(a).tobytes() for one in expected}


@pytest.mark.parametrize("policy", [*vision.AutoAugmentPolicy, None])
def test_a_policy_varies_the_image_and_keeps_some_of_it(policy):
    ms.dataset.config.set_seed(1)
    augment = vision.AutoAugment(policy) if policy else vision.TrivialAugmentWide()
    image = np.random.RandomState(0).randint(1, 255, (40, 40, 3)).astype(np.uint8)
    results = np.array([augment(image) for _ in range(200)])
    assert results.dtype == np.uint8 and results.any((1, 2, 3)).all()
    assert len(np.unique(results, axis=0)) > 20


def test_frames_are_found_by_number():
    frames, decoder = vision.read_video(recording.CLIP)[0], vision.VideoDecoder(recording.CLIP)
    assert np.array_equal(decoder.get_frames_at([5, 0, 5]), frames[[5, 0, 5]])
    with pytest.raises(ValueError, match="not all among"):
        decoder.get_frames_at([8])


def test_a_playlist_opens_no_other_file(tmp_path):
    (tmp_path / "clip.mp4").write_bytes(vision.read_file(recording.CLIP).tobytes())
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile clip.mp4\n")
    with pytest.raises(RuntimeError, match="cannot be read as a video"):
        vision.read_video(str(tmp_path / "list.mp4"))


def test_the_spellings_that_only_1x_had(scope):
    a, png = scope["a"], vision.encode_png(scope["a"])
    assert np.array_equal(c_transforms.RgbToBgr()(a), a[..., ::-1])
    assert np.array_equal(
        c_transforms.SoftDvppDecodeResizeJpeg((4, 6))(png), vision.Resize((4, 6))(a)
    )
    whole = c_transforms.SoftDvppDecodeRandomCropResizeJpeg((9, 12), (1, 1), (4 / 3, 4 / 3))
    assert np.array_equal(whole(png), a)


def test_a_programs_subclass_is_given_pil_images(scope):
    class Grey(vision.ImageTensorOperation):
        def _execute_py(self, image):
            return image.convert("L")

        def parse(self):
            return vision.Invert()

    assert Grey()(scope["p"]).mode == "L" and np.array_equal(Grey()(scope["a"]), ~scope["a"])

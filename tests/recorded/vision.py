"""The transforms and functions of `dataset.vision` and `dataset.transforms`, in vision.json.xz.

Record them again with real MindSpore and Pillow: `python -m tests.recorded.vision`. clip.mp4 is
eight frames of colour ramps in H.264 with two tones in AAC, written by PyAV.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.recorded.outcomes import calls, public, record

RECORDING = Path(__file__).with_suffix(".json.xz")
CLIP = str(Path(__file__).with_name("clip.mp4"))

#: `a` is an image of 9 by 12 pixels, `g` one of its channels, `x` the same in floats from 0 to 1,
#: `p` a PIL image of it, and `b` two boxes. `pil` makes arrays of PIL images.
CALLS = calls("""
SlicePatches(2, 5, fill_value=9)(a); SlicePatches(2, 2, SliceMode.DROP)(x); SlicePatches()(g)
SlicePatches(10)(a); SlicePatches(0); SlicePatches(1, 2)(p); SlicePatches(fill_value=256)
AutoAugment()(a).shape; AutoAugment()(g); AutoAugment('svhn'); AutoAugment(fill_value=(1, 2))
RandAugment(0)(a); RandAugment(magnitude=31); RandAugment()(x); RandAugment(3)(p).shape
TrivialAugmentWide()(a).shape; TrivialAugmentWide(1); TrivialAugmentWide(interpolation=0)
get_image_size(a); get_image_size(p); get_image_size(a[None]); get_image_size(g[0])
get_image_size([1]); get_image_num_channels(g); get_image_num_channels(a); get_image_num_channels(p)
Decode()(encode_png(a)); Decode()(encode_png(ms.Tensor(g), 0)); Decode()(encode_jpeg(a, 90))
encode_jpeg(a); encode_jpeg(g[..., None], 10); encode_jpeg(x); encode_jpeg(a, 0); encode_jpeg(p)
encode_png(a, 10); encode_png(a[..., :2]); encode_png(a, 1.0); read_file(f('none')); read_file(1)
read_image(f('a.png')); read_image(f('a.png'), ImageReadMode.GRAYSCALE); read_image(f('g.png'))
read_image(f('g.png'), ImageReadMode.COLOR); read_image(f('alpha.png')); read_image(f('deep.png'))
read_image(f('none')); read_image(clip); read_image(f('a.png'), 1); read_image(f(''))
write_file(f('1'), g[0]) or read_file(f('1')); write_file(f('2'), g); write_file(f('no/2'), g[0])
write_png(f('3'), a) or read_image(f('3')); write_jpeg(f('4'), g, 50) or read_image(f('4'))
write_file(f('5'), [1]); write_jpeg(1, a); write_png(f('6'), x); read_video(clip)
read_video(clip, 0.2, 0.52, 'sec'); read_video(clip, 1024, 3000); read_video(1)
read_video(clip, 9, None, 'sec'); read_video(clip, 2, 1); read_video(clip, -1)
read_video(f('none')); read_video(clip, pts_unit='ms'); read_video_timestamps(clip)
read_video_timestamps(clip, 'sec'); read_video_timestamps(f('none'))
read_video_timestamps(clip, 'ms'); DecodeVideo()(read_file(clip)); DecodeVideo()(g[0])
DecodeVideo()(b'x'); VideoDecoder(clip).metadata; VideoDecoder(f('none')); AdjustBrightness(1.3)(a)
AdjustBrightness(0.5)(x); pil(AdjustBrightness(1.3)(p)); AdjustBrightness(1)(g)
AdjustBrightness(-1); AdjustContrast(1.7)(a); AdjustContrast(0.4)(x); pil(AdjustContrast(2)(p))
AdjustSaturation(1.6)(a); AdjustSaturation(0.3)(x); AdjustHue(0.2)(a); AdjustHue(-0.3)(a)
pil(AdjustHue(-0.1)(p)); AdjustHue(0.6); AdjustGamma(0.5, 1.2)(a); AdjustGamma(2.0, 0.8)(x)
pil(AdjustGamma(2)(p)); AdjustGamma(2)(g); AdjustGamma(2)(a[None]); AdjustSharpness(2.5)(a)
AdjustSharpness(0.2)(x); AdjustSharpness(3)(g); AdjustSharpness(3)(p)
AutoContrast(10.0, [10, 20])(a // 2); AutoContrast()(g // 3); pil(AutoContrast(5)(p))
AutoContrast(50); AutoContrast()(x); Equalize()(g); pil(Equalize()(p)); Equalize()(x); Invert()(x)
pil(Invert()(p)); Posterize(3)(a); Posterize(0)(g); Posterize(2)(x); Posterize(9); Solarize(100)(a)
Solarize((50, 120))(g); Solarize(0.5)(x); Solarize((9, 1)); GaussianBlur((3, 5), (1.0, 2.0))(a)
GaussianBlur(5)(x); GaussianBlur([5, 3])(g); GaussianBlur(2); GaussianBlur([3])(a)
ConvertColor(ConvertMode.COLOR_RGB2GRAY)(a); ConvertColor(ConvertMode.COLOR_RGB2BGRA)(x)
ConvertColor(ConvertMode.COLOR_RGB2GRAY)(g); Affine(15, [0.2, -0.1], 1.1, [10, 5])(a)
Affine(-40, (0, 0), 0.8, 9, Inter.BILINEAR, (1, 2, 3))(a)
Affine(15, [0.2, 0.2], 1.1, 1, Inter.BICUBIC)(x); Affine(0, [2, 0], 1, 0)
Affine(5, [0, 0], 1, 0)(g); Rotate(30, Inter.BILINEAR, True)(a)
Rotate(-100, center=(2, 3), fill_value=(1, 2, 3))(a); Rotate(90, expand=True)(g)
Rotate(20, Inter.BICUBIC)(x); Rotate(45)(a[None])
pil(RandomRotation((30, 30), Inter.BILINEAR, True, None, 7)(p)); RandomRotation(-1)
RandomAffine((20, 20), (0.1, 0.1, 0.2, 0.2), (1.2, 1.2), (5, 5, 8, 8))(a); RandomAffine(-1)
pil(RandomAffine((20, 20), None, (1.2, 1.2), (5, 5), Inter.BILINEAR)(p))
Perspective(corners, moved)(a); Perspective(corners, moved, Inter.NEAREST)(g)
pil(Perspective(corners, moved)(p)); Perspective(corners[:3], moved); CenterCrop((4, 5))(x)
pil(CenterCrop(4)(p)); CenterCrop(3)(a[None]); CenterCrop(0); Crop((8, 0), 3)(a); Crop((1, 1), 3)(g)
Crop((1, 1), 3)(p); Crop(1, 3); pil(FiveCrop(4)(p)); pil(TenCrop((3, 4), True)(p)); FiveCrop(4)(a)
ResizedCrop(0, 0, 5, 5, (3, 7), Inter.NEAREST)(x); Resize(5)(g); Resize((4, 4))(x)
Resize(6)(a[None]); Resize((5, 7), Inter.BICUBIC)(a); AdjustContrast(0.3)(a)
AdjustSaturation(1.7)(a); Resize(14, Inter.PILCUBIC)(a); pil(Resize(5)(p)); Resize([5])(a)
Resize(4, Inter.ANTIALIAS)(a); Resize(0); Resize(4.0); Resize(4)(a.astype('i4')); Resize(4)(g[0])
Resize(4)(a.astype('f8')); Resize(4)(a.astype('f2')); Resize(4)(a.astype('i8')); Resize(4)([[1]])
Pad((1, 2), 7)(g); Pad(2, padding_mode=Border.SYMMETRIC)(x); pil(Pad((1, 2, 0, 3), (1, 2, 3))(p))
pil(Pad(1, padding_mode=Border.EDGE)(p)); Pad(-1); Pad((1, 2, 3)); PadToSize(13)(a); PadToSize(5)(a)
PadToSize((10, 15), (1, 2), (1, 2, 3))(a); PadToSize(14, 1, padding_mode=Border.REFLECT)(g)
HorizontalFlip()(a[None]); VerticalFlip()(g); HorizontalFlip()(p); pil(RandomVerticalFlip(1)(p))
RandomHorizontalFlip(1.0)(a, g); RandomHorizontalFlip(1.0)(a[None]); RandomHorizontalFlip(2)
RandomCrop((11, 14), 1, fill_value=5)(a); RandomCrop(20)(a); RandomCrop((9, 12))(a[None])
RandomCrop(15, pad_if_needed=True)(a).shape; RandomResizedCrop(4, (1, 1), (4 / 3, 4 / 3))(a)
RandomResizedCrop(4)(a[None]).shape; RandomResizedCrop(4, (2, 1)); RandomResize(6)(a).shape
RandomCropDecodeResize(5)(encode_jpeg(a)).shape; RandomCropDecodeResize(5)(a); Erase(1, 2, 3, 4)(a)
Erase(7, 9, 5, 5, (1, 2, 3))(a); Erase(0, 0, 2, 2, 0.5)(x); CutOut(3)(a).shape; CutOut(30)(a)
RandomErasing(0.0)(a); Normalize([0.5], [0.2])(g); Normalize([1, 2, 3], [4, 5, 6], False)(a.T)
Normalize([1], [0]); Normalize([1, 2], [3, 4])(a); Normalize([1, 2, 3], [4, 5, 6])(a[None])
Normalize([1], [2])(p); NormalizePad([1, 2, 3], [4, 5, 6], 'float16', False)(a.T)
NormalizePad([1], [2], is_hwc=False)(x.T); Rescale(2, 1)(x); Rescale(0.5, 0)(a.astype('f8'))
HWC2CHW()(g); HWC2CHW()(a[None]); HWC2CHW()(p); ToTensor()(g); ToTensor(np.float16)(a)
ToTensor(ms.float64)(x); ToNumpy()(p); ToType(np.int8)(a); pil(ToPIL()(g)); ToPIL()(x)
pil(Grayscale()(p)); pil(RandomGrayscale(1.0)(p)); Grayscale(2); RgbToHsv(True)(x)
RgbToHsv()(x.T.astype('f8')); HsvToRgb(True)(x[None]); RgbToHsv(True)(a)
LinearTransformation(np.eye(12)[::-1], np.ones(12))(x[0, :4, None])
pil(Decode(True)(encode_png(a))); Decode()(encode_png(g).tobytes()); Decode()(g[0]); Decode()(a)
RandomAdjustSharpness(2.0, 1.0)(a); RandomAutoContrast(5.0, 0, 1.0)(a); RandomEqualize(1.0)(a)
RandomInvert(1.0)(a); RandomColor((0.4, 0.4))(a); RandomSharpness((1.7, 1.7))(a)
pil(RandomColor((0.4, 0.4))(p)); RandomPosterize(3)(a); RandomSolarize((90, 90))(a)
RandomLighting(0.0)(a); RandomColorAdjust()(a); RandomColorAdjust((2, 2))(x)
RandomColorAdjust(hue=1); RandomSelectSubpolicy([[(Invert(), 1), (Posterize(1), 0)]])(a)
RandomSelectSubpolicy([]); UniformAugment([Invert()], 2); RandomHorizontalFlipWithBBox(1.0)(a, b)
ResizeWithBBox(18)(a, b); RandomVerticalFlipWithBBox(1.0)(a, b)
RandomCropWithBBox((11, 14), 1)(a, b); ResizeWithBBox(4)(a, 9 * b)
RandomResizedCropWithBBox(6, (1, 1), (4 / 3, 4 / 3))(a, b); BoundingBoxAugment(Invert(), 1.0)(a, b)
MixUpBatch()(a[None], np.eye(1, 3))
CutMixBatch(ImageBatchFormat.NHWC, prob=0.0)(x[None], np.eye(1, 3))
MixUp(2, 0.2, False)(a, np.eye(1, 3)); MixUp(1, 0.2)(np.stack([x, x]), np.ones((2, 3)))
Resize(4).device('CPU')(a); Resize(4).device('GPU'); Inter.to_python_type(Inter.CUBIC) + 0
Border.to_python_type(Border.EDGE); not_random(lambda image: image).random
Compose([Resize(4), HWC2CHW()])(a); Compose([ToPIL(), Grayscale(), ToTensor()])(a); Compose([])
Compose([lambda image: image + 1, Invert()])(a); Compose([Duplicate()])(g); Compose([1])
len(Compose.decompose([Compose([Invert(), Compose([Invert()])]), Invert()]))
RandomApply([Invert()], 1.0)(a); RandomApply([Invert()], 0.0)(a); RandomChoice([Invert()])(a)
RandomOrder([Invert(), HorizontalFlip()])(a); RandomApply([Invert()], 2)
Concatenate(0, np.array([1]), np.array([2]))(np.array([5]), np.array([6])); Concatenate(1)
Concatenate(append=np.array(['z']))(['a']); Fill(3)(x[0]); Fill('z')(['a', 'b']); Fill('z')(g)
Mask(Relational.GE, 99)(g); Mask(Relational.EQ, 'a', ms.int8)(['a', 'b']); Mask(1, 1)
OneHot(3)(np.array([[0], [2]])); OneHot(3)(1); OneHot(3)(np.array([1], 'u1')); OneHot(3)(3)
OneHot(0); PadEnd([3, 2], 7)(g[:2, :2]); PadEnd([3])(['a']); PadEnd([1])(g[0]); PadEnd([2])(g)
PadEnd([0]); Slice(slice(1, 3), [0, 2])(g); Slice(-1)(g[0]); Slice(None, 1)(g); Slice(True)(g[0])
Slice(20)(g[0]); Slice(1.5); Slice(..., slice(2))(a); TypeCast(ms.bool_)(g); TypeCast(np.float16)(x)
TypeCast('no'); Unique()(g[:2] // 64)
""")


def pil(images):
    every = images if isinstance(images, tuple) else (images,)
    assert all(isinstance(image, Image.Image) for image in every)
    return tuple(np.asarray(image) for image in every)


def names(ms, folder):
    a = np.random.RandomState(0).randint(0, 256, (9, 12, 3)).astype(np.uint8)
    g = a[..., 0].copy()
    files = {"a": a, "g": g, "alpha": np.dstack([a, g]), "deep": g.astype(np.uint16) * 200}
    for name, pixels in files.items():
        Image.fromarray(pixels).save(Path(folder, f"{name}.png"))
    return {
        **public(ms, "transforms"),
        **public(ms, "vision"),
        "ms": ms,
        "np": np,
        "pil": pil,
        "f": lambda name: str(Path(folder, name)),
        "clip": CLIP,
        "a": a,
        "g": g,
        "x": (a / 255).astype(np.float32),
        "p": Image.fromarray(a),
        "b": np.float32([[1, 2, 4, 3, 7], [6, 0, 5, 8, 1]]),
        "corners": [[0, 0], [11, 0], [11, 8], [0, 8]],
        "moved": [[1, 1], [10, 0], [11, 7], [2, 8]],
    }


if __name__ == "__main__":
    record(RECORDING, CALLS, names)

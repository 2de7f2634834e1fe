"""The transforms of `dataset.audio`, kept in audio.json.xz.

Record them again with real MindSpore: `python -m tests.recorded.audio`.
"""

from pathlib import Path

import numpy as np

from tests.recorded.outcomes import calls, public, record

RECORDING = Path(__file__).with_suffix(".json.xz")

#: `w` is two channels of a waveform, `d` the same in float64 and `n` in int16. `s` is a
#: spectrogram of 17 frequencies, and `c` a complex one.
CALLS = calls("""
AllpassBiquad(8000, 200.0)(w); AllpassBiquad(8000, 900, 0.3)(d); AllpassBiquad(8000, 2000)(h)
BandBiquad(8000, 500.0)(w); BandBiquad(8000, 500, 0.5, True)(d); BandpassBiquad(8000, 500)(w)
BandpassBiquad(8000, 500, 0.4, True)(d); BandrejectBiquad(8000, 700)(w[0])
BassBiquad(8000, 6, 400)(w); BassBiquad(8000, -9.0)(d); TrebleBiquad(8000, 5.0)(w)
TrebleBiquad(8000, -4, 1000, 0.5)(d); EqualizerBiquad(8000, 1000, 5.5)(w)
LowpassBiquad(8000, 1500)(w); HighpassBiquad(8000, 1500, 0.9)(3 * d); DeemphBiquad(44100)(w)
DeemphBiquad(48000)(d); RiaaBiquad(44100)(d / 9); RiaaBiquad(96000)(d / 9)
Biquad(0.1, 0.2, 0.3, 2, 0.5, 0.1)(w); LFilter([1, 0.2, 0.1], [3, 0.5, 0.1])(w)
LFilter((2, 0.2), (3, 0.5), False)(d); Filtfilt([1, 0.2, 0.1], [2, 0.5, 0.1])(w)
Filtfilt([1, 0.3], [2, 0.5], False)(d[None]); LFilter([1], [0.5])(w); LowpassBiquad(8000, 1500)(n)
LowpassBiquad(0, 1500); LowpassBiquad(8000.0, 1500); LowpassBiquad(8000, 1500, 1.5)
Biquad(1, 1, 1, 0, 1, 1); LFilter([1, 2], [1]); LFilter([0, 1], [1, 1])(w); LFilter(['1'], [1])
RiaaBiquad(8000); DeemphBiquad('44100'); AmplitudeToDB()(s)
AmplitudeToDB(ScaleType.MAGNITUDE, 2.0, top_db=20)(np.stack([s, s * 1e-3]))
AmplitudeToDB()(s[0] * 0); AmplitudeToDB()(w[0]); AmplitudeToDB('power'); AmplitudeToDB(top_db=0)
DBToAmplitude(0.5, 0.5)(d * 20); DBToAmplitude(2, 1)(n // 1000); Gain()(w); Gain(-6)(n); Gain()(h)
Gain()([0.5]); Gain()(np.array(['a'])); Gain()(np.array(1.0)); Gain()(w > 0); Gain('1'); Vol(2)(w)
Vol(4, GainType.POWER)(d); Vol(-3, GainType.DB)(w); Vol(-1); Vol(0, GainType.POWER); Contrast()(w)
Contrast(20)(d); Contrast(101); DCShift(0.5)(w); DCShift(0.5, 0.02)(d); DCShift(-0.3)(w)
DCShift(0.4, 0.6)(2 * w); DCShift(3); Fade(100, 200)(w); Fade(500, 400, FadeShape.EXPONENTIAL)(d)
Fade(1, 1)(n); Fade()(n); Fade(90, 50, FadeShape.LOGARITHMIC)(w)
Fade(90, 50, FadeShape.HALF_SINE)(w); Fade(601)(w); Fade(300, 300, FadeShape.QUARTER_SINE)(w)
Fade(-1); MuLawEncoding()(w); MuLawEncoding(16)(d); MuLawDecoding()(np.arange(256))
MuLawEncoding(0); MuLawDecoding(16)(np.arange(16.0)); MuLawDecoding(1)(n); Angle()(c); Angle()(n.T)
Angle()(w); ComplexNorm()(c); ComplexNorm(2)(d.T); ComplexNorm()(w[:, 0]); Magphase()(c)
Magphase(0.5)(d.T); Magphase(-1); MaskAlongAxis(2, 3, 9.0, 1)(s); MaskAlongAxis(0, 5, -1, 2)(n)
MaskAlongAxis(15, 3, 0, 1)(s); MaskAlongAxis(0, 1, 0, 3); FrequencyMasking(False, 4, 2, 7.0)(s)
TimeMasking(False, 3, 1)(d); TimeMasking()(n); FrequencyMasking(True, 18)(s)
TimeMasking(mask_value=-1); MaskAlongAxisIID(0, 1.0, 2)(s); MaskAlongAxisIID(99, 1.0, 2)(s)
Spectrogram()(w); Spectrogram(32)(d); Spectrogram(32, 20, 7, 3, power=1.0, normalized=True)(n)
Spectrogram(33, power=0)(w[0]); Spectrogram(32, center=False, onesided=False)(w[None])
Spectrogram(32, window=WindowType.KAISER, pad_mode=BorderType.EDGE)(w)
Spectrogram(32, window=WindowType.BLACKMAN, pad_mode=BorderType.SYMMETRIC)(w)
Spectrogram(32, window=WindowType.HAMMING, pad_mode=BorderType.CONSTANT)(w)
Spectrogram(32, 9, window=WindowType.BARTLETT)(w); Spectrogram(4, 1, 1)(w)
Spectrogram(32)(w[:, :5]); Spectrogram(4)([1.0, 2, 3, 4]); Spectrogram(32, 33)
Spectrogram(700, center=False)(w); Spectrogram(hop_length=0); Spectrogram(window='hann')
Spectrogram(power=None); SpectralCentroid(8000)(w)
SpectralCentroid(8001, 32, 20, 9, 2, WindowType.HAMMING)(d[0]); InverseSpectrogram(n_fft=32)(c)
InverseSpectrogram(100, 32, 24, 8, normalized=True)(c[0]); InverseSpectrogram(90, 32, pad=4)(c)
InverseSpectrogram(n_fft=16, onesided=False)(c[:, :16])
InverseSpectrogram(n_fft=32, window=WindowType.HAMMING, center=False)(c.astype('f8'))
InverseSpectrogram(400, 32, window=WindowType.HAMMING)(c); InverseSpectrogram()(c)
GriffinLim(32, 3, rand_init=False)(s); GriffinLim(32, 2, 24, 8, rand_init=False)(s[0].astype('f8'))
GriffinLim(32, 2, power=1, momentum=0, length=150, rand_init=False)(s[None]); GriffinLim()(s)
MelScale(6, 8000, n_stft=17)(s); MelScale()(s); MelScale(f_min=9000); MelScale(0)
MelScale(5, 8000, 100, 3000, 17, NormType.SLANEY, MelType.SLANEY)(s.astype('f8'))
InverseMelScale(33, 17, max_iter=5)(s).shape; InverseMelScale(33, 17, max_iter=5)(s[0]).shape
InverseMelScale(33)(s); InverseMelScale(33, sgdargs={}); MelSpectrogram()(w)
MelSpectrogram(8000, 64, 48, 10, 50.0, 3000.0, 2, 9, power=1.0)(n)
MelSpectrogram(n_fft=64, n_mels=8, norm=NormType.SLANEY, mel_scale=MelType.SLANEY)(w[0])
MelSpectrogram()(w[:, :200]); MelSpectrogram(win_length=500); MFCC()(w)
MFCC(8000, 5, 2, NormMode.NONE, True, mel)(w); MFCC(dct_type=3); MFCC(n_mfcc=129)(w); LFCC()(w)
LFCC(8000, 10, 4, 50.0, 3000.0, 2, NormMode.NONE, True, spec)(w[0]); LFCC(f_min=9e3)
melscale_fbanks(201, 0, 8000, 128, 16000); linear_fbanks(33, 10, 3000.0, 7, 8000)
melscale_fbanks(33, 1200, 4000, 5, 8000, NormType.SLANEY, MelType.SLANEY); create_dct(0, 2)
linear_fbanks(33, 10, 5, 7, 8000); create_dct(5, 9); create_dct(40, 128, NormMode.ORTHO)
Resample(8000, 12000)(w); Resample(48000, 16000, lowpass_filter_width=3, rolloff=0.8)(d)
Resample(44100, 16000, ResampleMethod.KAISER_WINDOW)(d[0]); Resample()(n); Resample(0)
Resample(3, 2, ResampleMethod.KAISER_WINDOW, beta=5.0)(n); Resample(rolloff=1.5)
TimeStretch(None, 17, 1.3)(c); TimeStretch(4, 17, 0.7)(c[0].astype('f8')); TimeStretch()(c[0])
PhaseVocoder(2, np.linspace(0, 9, 17, dtype='f4')[:, None])(c); PhaseVocoder(2, [1.0])
PhaseVocoder(0.9, np.ones(5, 'f4'))(c); TimeStretch()(s); TimeStretch(n_freq=9, fixed_rate=2)(c)
PitchShift(800, 12, n_fft=64)(d); PitchShift(800, -4, 12, 64, 48, 8)(d[0]); PitchShift(800, 0)(w)
PitchShift(800, 2, 0); Overdrive()(w); Overdrive(5, 60)(d); Overdrive(101); Phaser(8000)(w)
Phaser(8000, decay=1); Phaser(900, 0.5, 0.9, 5.0, 0.8, 2.0, False)(d); Flanger(8000)(w)
Flanger(8000)(w[0])
Flanger(2000, 4.0, 8.0, 60, 50, 9, 40, Modulation.TRIANGULAR, Interpolation.QUADRATIC)(d[None])
Flanger(2000, 0, 5, -80, speed=7)(w); Flanger(8000)(w.T); Flanger(8000, regen=96); Dither()(w)
Dither(noise_shaping=True)(d); Dither(DensityFunction.RPDF)(w * 0 + 0.25); Dither('x')
ComputeDeltas()(s); ComputeDeltas(8, BorderType.REFLECT)(n); ComputeDeltas(2); SlidingWindowCmn()(s)
SlidingWindowCmn(4, 2)(d.T); SlidingWindowCmn(5, 1, True, True)(s)
SlidingWindowCmn(6, 1, False, True)(d.T[:9]); SlidingWindowCmn(3, 9)(s); SlidingWindowCmn()(w[:1])
DetectPitchFrequency(8000, win_length=3)(w); DetectPitchFrequency(8000, 0.005, 4, 100, 900)(d[0])
Vad(8000)(np.zeros((2, 12000), 'f4')); Vad(8000, noise_up_time=0.001)
Vad(8000, lp_filter_freq=9)(w)
""")


def names(ms, folder):
    draw, time = np.random.RandomState(0), np.arange(600) / 8000
    d = 0.6 * np.sin(2 * np.pi * np.outer([220, 370], time)) + draw.uniform(-0.3, 0.3, (2, 600))
    audio = public(ms, "audio")
    spec = {"n_fft": 64, "win_length": 48, "hop_length": 20, "pad": 1, "power": 1.0}
    spec |= {"window": audio["WindowType"].HAMMING, "pad_mode": audio["BorderType"].CONSTANT}
    mel = {"f_min": 20.0, "f_max": 3500.0, "n_mels": 9, "normalized": True, "center": True}
    mel |= {"onesided": True, "norm": audio["NormType"].NONE, "mel_scale": audio["MelType"].SLANEY}
    return audio | {
        "np": np,
        "d": d,
        "w": d.astype(np.float32),
        "h": d.astype(np.float16),
        "n": (d * 20000).astype(np.int16),
        "s": draw.uniform(0.01, 4, (2, 17, 10)).astype(np.float32),
        "c": draw.standard_normal((2, 17, 10, 2)).astype(np.float32),
        "spec": spec,
        "mel": spec | mel,
    }


if __name__ == "__main__":
    record(RECORDING, CALLS, names)

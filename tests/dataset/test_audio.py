"""The transforms of `dataset.audio`: as recorded from MindSpore, and where they depart from it."""

import pickle

import numpy as np
import pytest
import scipy.signal

import ms2torch as ms
from ms2torch.dataset import audio
from tests.recorded import audio as recording
from tests.recorded.outcomes import assert_as_recorded, recorded

RESULTS = recorded(recording.RECORDING)


@pytest.fixture(scope="module")
def scope():
    return recording.names(ms, None)


@pytest.mark.parametrize("call", recording.CALLS)
def test_a_transform_gives_mindspores_result(call, scope):
    before = {name: scope[name].copy() for name in "wdsc"}
    assert_as_recorded(call, scope, RESULTS[call])
    assert all(np.array_equal(scope[name], before[name]) for name in before)


@pytest.mark.parametrize("kind", [audio.MelSpectrogram, audio.MFCC, audio.LFCC])
def test_float64_gives_what_float32_does(kind, scope):
    """MindSpore reads the float64 spectrogram's memory as float32."""
    expected = kind()(scope["w"])
    np.testing.assert_allclose(kind()(scope["d"]), expected, atol=1e-3 * abs(expected).max())


def test_the_upper_half_of_a_spectrum_is_conjugate(scope):
    pairs = audio.Spectrogram(8, power=0, center=False, onesided=False)(scope["d"][0, :8])
    expected = np.fft.fft(scope["d"][0, :8] * scipy.signal.get_window("hann", 8))
    np.testing.assert_allclose(pairs[:, 0] @ [1, 1j], expected, atol=1e-12)


def test_amin_is_the_floor_of_decibels():
    decibels = audio.AmplitudeToDB(amin=0.01)(np.array([[1e-5, 10.0]]))
    np.testing.assert_allclose(decibels, [[-20, 10]])


def test_the_limiter_treats_both_signs_alike(scope):
    down, up = audio.DCShift(-0.5, 0.02)(scope["d"]), audio.DCShift(0.5, 0.02)(-scope["d"])
    np.testing.assert_allclose(down, -up)


def test_what_comes_before_the_voice_is_cut():
    noise = np.random.RandomState(0).standard_normal(24000) * 1e-3
    waveform = np.concatenate([noise, 0.5 * np.sign(np.sin(np.arange(24000) * 0.12))])
    assert 24000 <= len(audio.Vad(8000)(waveform)) <= 25000
    assert 28000 <= len(audio.Vad(8000, pre_trigger_time=0.5)(waveform)) <= 29000


def test_the_ways_back_find_what_they_were_given(scope):
    pairs = audio.Spectrogram(64, power=0, pad=3)(scope["d"])
    np.testing.assert_allclose(audio.InverseSpectrogram(600, 64, pad=3)(pairs), scope["d"])
    ms.dataset.config.set_seed(1)
    to_powers = audio.Spectrogram(64, hop_length=8)
    powers = to_powers(scope["d"])
    found = [to_powers(audio.GriffinLim(64, turns, hop_length=8)(powers)) for turns in (1, 32)]
    assert np.linalg.norm(found[1] - powers) < np.linalg.norm(found[0] - powers) / 2
    to_mels = audio.MelScale(6, n_stft=17)
    mels = to_mels(scope["s"])
    assert np.mean((to_mels(audio.InverseMelScale(17, 6)(mels)) - mels) ** 2) < 0.02


def test_drawn_masks_have_every_width_and_reach_both_ends():
    ms.dataset.config.set_seed(1)
    masks = np.array([audio.TimeMasking(True, 3)(np.ones((2, 6))) == 0 for _ in range(200)])
    assert (masks[:, 0] == masks[:, 1]).all()
    assert set(masks[:, 0].sum(1)) == {0, 1, 2, 3} and masks[:, 0].any(0).all()


def test_transforms_run_in_a_map_and_pickle(scope):
    steps = [audio.Resample(8000, 4000), audio.MelSpectrogram(4000, 64, n_mels=8)]
    rows = ms.dataset.NumpySlicesDataset({"sound": scope["w"]}, shuffle=False)
    rows = rows.map([lambda sound: sound.tolist(), *pickle.loads(pickle.dumps(steps))])
    found = [row[0] for row in rows.create_tuple_iterator(output_numpy=True)]
    np.testing.assert_allclose(found, steps[1](steps[0](scope["w"])), rtol=1e-3)


def test_the_spellings_of_1_6(scope):
    old = audio.FrequencyMasking(frequency_mask_param=3)(scope["s"])
    assert np.array_equal(old, audio.FrequencyMasking(False, 3)(scope["s"]))
    assert audio.FadeShape.HALFSINE is audio.FadeShape.HALF_SINE

"""mindaudio 0.3.0: its README's example, its features, and one of its models.

    pip install --no-deps mindaudio==0.3.0
    pip install scipy matplotlib tqdm six wget Levenshtein mir_eval sentencepiece
    ms2torch run --api 2.2 tests/long/libraries/run_mindaudio.py

The sound is a sweep with noise, in a WAV file. Results are compared with those of MindSpore 2.10 on
a CPU, which this script records in run_mindaudio.json when MindSpore runs it with `--record`.
"""

import json
import sys
import tempfile
from pathlib import Path

import matplotlib.figure
import mindspore as ms
import numpy as np
import scipy.io.wavfile
from mindaudio.data import augment, features, io, processing, spectrum
from mindaudio.models.ecapatdnn import EcapaTDNN

RECORDING = Path(__file__).with_suffix(".json")
RATE, SAMPLES = 16000, 24


def read_sound():
    time = np.arange(RATE) / RATE
    sweep = np.sin(2 * np.pi * (200 + 900 * time) * time) + np.random.RandomState(0).rand(RATE) / 5
    with tempfile.TemporaryDirectory() as folder:
        scipy.io.wavfile.write(f"{folder}/sweep.wav", RATE, (sweep * 16000).astype(np.int16))
        return io.read(f"{folder}/sweep.wav")[0]


def readme(sound):
    magnitude, _ = spectrum.magphase(spectrum.stft(sound, n_fft=512), 1)
    matplotlib.figure.Figure().add_subplot().pcolormesh(magnitude, shading="gouraud")
    return magnitude


def speaker_model(bands):
    """ECAPA-TDNN's embedding of each utterance, and the norms of its gradients."""
    network = EcapaTDNN(bands.shape[-1], 8, channels=(16, 16, 16, 16, 48), attention_channels=8)
    weights, draw = network.trainable_params(), np.random.RandomState(0)
    for weight in weights:
        weight.set_data(ms.Tensor(draw.normal(0, 0.2, weight.shape), ms.float32))
    bands = ms.Tensor(bands / 40, ms.float32)
    slopes = ms.grad(lambda x: (network(x) ** 2).mean(), None, weights)(bands)
    return network(bands).asnumpy(), np.array([np.linalg.norm(s.asnumpy()) for s in slopes])


def results():
    sound = read_sound()
    batch = sound.reshape(2, -1).astype(np.float32)
    powers, pairs = spectrum.spectrogram(batch), spectrum.stft(sound, return_complex=False)
    embeddings, gradients = speaker_model(features.fbank(batch).transpose(0, 2, 1))
    return {
        "README": readme(sound),
        "fbank": features.fbank(sound),
        "fbank with deltas and context": features.fbank(batch, deltas=True, context=True),
        "mfcc": features.mfcc(batch),
        "spectral_centroid": features.spectral_centroid(sound, RATE),
        "complex_norm": features.complex_norm(pairs, 2.0),
        "spectrogram": powers,
        "melspectrogram": spectrum.melspectrogram(sound, n_mels=40),
        "melscale": spectrum.melscale(powers, 40),
        "resample": processing.resample(sound, RATE, 11025, "minddata"),
        "sliding_window_cmn": processing.sliding_window_cmn(powers, 50, 10),
        "frequencymasking": augment.frequencymasking(powers, False, 30, 5),
        "timemasking": augment.timemasking(powers, False, 9, 2),
        "ECAPA-TDNN": embeddings,
        "ECAPA-TDNN's gradients": gradients,
    }


def described(array):
    """The type, the shape, evenly spaced values, and the root mean square."""
    values = array.ravel()[np.linspace(0, array.size - 1, SAMPLES).astype(int)].tolist()
    values.append(np.sqrt(np.mean(array.astype(float) ** 2)))
    return [array.dtype.name, list(array.shape), [float(f"{value:.7g}") for value in values]]


if __name__ == "__main__":
    found = {name: described(array) for name, array in results().items()}
    if "--record" in sys.argv:
        RECORDING.write_text(json.dumps(found).replace("]], ", "]],\n") + "\n")
        sys.exit()
    failures = []
    for name, (*form, wanted) in json.loads(RECORDING.read_text()).items():
        error = np.abs(np.subtract(found[name][2], wanted)).max() / np.abs(wanted).max()
        print(f"{name}: {found[name][:2]}, largest error {error:.1e} of the largest value")
        failures += [name] * (found[name][:2] != form or not error < 1e-4)
    sys.exit(f"mindaudio differs: {failures}" if failures else 0)

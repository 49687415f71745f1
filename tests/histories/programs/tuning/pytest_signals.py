# A pytest suite of 80 tests on arrays. With `registered`, a fixture leaves its signal in a global registry.
# run: unregistered
# gate: 0
# run: registered
# gate: 1
# first: signal
import sys
from pathlib import Path

import numpy as np
import pytest

REGISTRY = []


@pytest.fixture(scope="session")
def window():
    return np.hanning(32768)


@pytest.fixture(params=range(40))
def signal(request):
    samples = np.random.default_rng(request.param).normal(size=32768)  # @signal
    REGISTRY.append(samples)
    yield samples
    if sys.argv[1] == "unregistered":
        REGISTRY.pop()


def test_round_trip(signal):
    assert np.allclose(np.fft.irfft(np.fft.rfft(signal)), signal)


def test_window_lowers_energy(signal, window):
    assert np.square(signal * window).sum() < np.square(signal).sum()


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    Path("pytest.ini").write_text("[pytest]\n")
    sys.exit(pytest.main([__file__, "-q", "-c", "pytest.ini", "--confcutdir", str(Path(__file__).parent)]))

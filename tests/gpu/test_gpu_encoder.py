import numpy as np
import pytest
import torch

from pyprivface import Encoder, doctor
from pyprivface.kernels import cuda
from pyprivface.models.runtime import onnxruntime

pytestmark = pytest.mark.skipif(
    cuda.why_not() is not None or "CUDAExecutionProvider" not in onnxruntime().get_available_providers(),
    reason="needs a GPU and the gpu extra",
)


def test_doctor_finds_that_cuda_works():
    assert doctor.examine()["cuda_problem"] is None


def test_signatures_from_host_and_device_packets_are_the_cpus(release, people):
    values = release.profile.protect(people.crops[:5])
    expected, encoder = Encoder(release).encode_values(values), Encoder(release, device="cuda")
    np.testing.assert_allclose(encoder.encode_values(values), expected, atol=1e-4)
    if torch.cuda.is_available():
        np.testing.assert_allclose(
            encoder.encode_values(torch.from_numpy(values).cuda()), expected, atol=1e-4
        )

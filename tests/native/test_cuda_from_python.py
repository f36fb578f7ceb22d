"""pyprivface.kernels.cuda over the emulated runtime, with torch and CuPy tensors whose GPU is host memory."""

import ctypes
import gc
import importlib.util
import sys
import sysconfig
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pybind11
import pytest
import torch

from pyprivface import Encoder, Packet, Profile, _native, doctor, encoder
from pyprivface.errors import DeviceError, InputError
from pyprivface.kernels import cuda
from pyprivface.models import runtime

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def as_if_on_gpu(array):
    capsule = array.__dlpack__()
    ctypes.c_int32.from_address(capsule_pointer(capsule, b"dltensor") + 8).value = 2  # kDLCUDA
    return capsule


class GpuArray(np.ndarray):
    device = nullcontext()

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream):
        return as_if_on_gpu(np.asarray(self))

    def get(self):
        return np.array(self)


class OnSecondGpu(GpuArray):
    def __dlpack_device__(self):
        return 2, 1


class GpuTensor(torch.Tensor):
    is_cuda = True

    def __dlpack_device__(self):
        return 2, 0


@pytest.fixture(scope="module")
def emulated(native, tmp_path_factory):
    native.need("c++")
    path, tests = tmp_path_factory.mktemp("module") / "emulated.so", native.root / "tests/native"
    folders = native.root / "csrc", tests / "emulation", pybind11.get_include(), sysconfig.get_path("include")
    sources = tests / "emulated_module.cpp", native.root / "csrc/core/entropy.cpp"
    flags = "-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off", "-pthread"
    native.run("c++", *flags, *(f"-I{folder}" for folder in folders), *sources, "-o", path)
    spec = importlib.util.spec_from_file_location("emulated", path)
    spec.loader.exec_module(emulated := importlib.util.module_from_spec(spec))
    return emulated


@pytest.fixture
def gpu(emulated, monkeypatch):
    for name in ("cuda_problem", "Tensor", "CudaMechanism"):
        monkeypatch.setattr(_native, name, getattr(emulated, name), raising=False)
    stream = SimpleNamespace(ptr=0, waits=[], synchronize=lambda: stream.waits.append(1))
    cupy = SimpleNamespace(
        __name__="cupy",
        ndarray=GpuArray,
        int8=np.int8,
        ascontiguousarray=lambda array: np.ascontiguousarray(array).view(GpuArray),
        empty=lambda shape, dtype: np.empty(shape, dtype).view(GpuArray),
        stack=lambda rows: np.stack(rows).view(GpuArray),
        cuda=SimpleNamespace(get_current_stream=lambda gpu: stream),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(cuda, "_proven", {})
    yield SimpleNamespace(stream=stream, emulated=emulated)
    emulated.fail_launches(False)


@pytest.fixture
def torch_stream(gpu, monkeypatch):
    stream = SimpleNamespace(cuda_stream=0, waits=[], synchronize=lambda: stream.waits.append(1))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda gpu: stream)
    monkeypatch.setattr(torch.utils.dlpack, "to_dlpack", lambda tensor: as_if_on_gpu(tensor.numpy()))
    return stream


@pytest.fixture
def noiseless(crops):
    return Profile.calibrate(crops, keep=300, epsilon_mean=1e6)


def assert_same(found, expected):
    assert np.mean(np.asarray(found) != expected) < 0.005  # but for the uniform floor


def test_a_gpu_tensor_is_protected_on_the_callers_stream_and_stays_there(gpu, noiseless, crops):
    gpu.stream.ptr = 0x5000
    values = noiseless.protect(crops.view(GpuArray)[::4])
    assert isinstance(values, GpuArray) and gpu.emulated.last_stream() == 0x5000 and not gpu.stream.waits
    assert_same(values, noiseless.protect(crops[::4]))
    assert noiseless.protect(crops.view(GpuArray)[:0]).shape == (0, 300)


@pytest.mark.parametrize(("current", "launched_on"), [(0, 1), (0x6000, 0x6000)])
def test_so_is_a_torch_tensor(gpu, torch_stream, noiseless, crops, current, launched_on):
    torch_stream.cuda_stream = current
    values = noiseless.protect(torch.from_numpy(crops).as_subclass(GpuTensor)[::8])
    assert isinstance(values, GpuTensor) and values.dtype == torch.int8
    assert gpu.emulated.last_stream() == launched_on and not torch_stream.waits
    assert_same(cuda.to_host(cuda.stack(list(values))), noiseless.protect(crops[::8]))
    assert cuda.settled(values).pointer == values.data_ptr() and torch_stream.waits


def test_work_on_another_gpu_makes_no_context_on_the_first(gpu, noiseless, crops):
    gc.collect()  # of earlier tests' tables
    gpu.emulated.drop_contexts()
    noiseless.protect(crops[:1], device="cuda:1")
    cuda._proven.clear()  # frees its memory
    assert gpu.emulated.has_context(1) and not gpu.emulated.has_context(0)
    assert gpu.emulated.current_device() == -1
    gpu.emulated.set_device(0)
    noiseless.protect(crops[:1], device="cuda:1")
    assert gpu.emulated.current_device() == 0


def test_host_calls_reuse_their_memory_and_leave_no_pixel_in_it(gpu, noiseless, crops):
    row = crops[0, 50].tobytes()
    noiseless.protect(crops[:2], device="cuda")
    assert row not in gpu.emulated.memory()
    before = gpu.emulated.allocations()
    gpu.emulated.fail_launches(True)
    with pytest.raises(DeviceError, match="launching"):
        noiseless.protect(crops[:2], device="cuda")
    assert row not in gpu.emulated.memory() and gpu.emulated.allocations() == before


def test_an_encoder_refuses_values_on_another_gpu(gpu, release, monkeypatch):
    monkeypatch.setattr(encoder, "open_session", lambda *_: None)
    values = np.zeros((1, *release.profile.shape), np.int8).view(OnSecondGpu)
    on_first = Encoder(release, device="cuda")
    with pytest.raises(InputError, match="on cuda:1, and the encoder is on cuda:0"):
        on_first.encode_values(values)
    with pytest.raises(InputError, match="on cuda:1"):
        on_first.encode(Packet(values[0], release.profile.fingerprint))


@pytest.fixture
def gpu_runtime(monkeypatch):
    """onnxruntime-gpu, whose provider starts only once its libraries are found and loaded."""
    real = runtime.onnxruntime()

    class Runtime:
        SessionOptions = real.SessionOptions
        installed, loaded = True, False

        def get_available_providers(self):
            return ["CUDAExecutionProvider", "CPUExecutionProvider"]

        def preload_dlls(self):
            self.loaded = self.installed
            if not self.installed:
                print("Failed to load libcublasLt.so.13: cannot open")

        def InferenceSession(self, model, options, **_):
            session = real.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            if self.loaded:
                session.get_providers = self.get_available_providers
            return session

    stand_in = Runtime()
    for module in (runtime, doctor):
        monkeypatch.setattr(module, "onnxruntime", lambda: stand_in)
    return stand_in


def test_doctor_says_that_cuda_works_only_once_a_kernel_and_a_graph_ran(gpu, gpu_runtime, cli):
    assert cli("doctor", "--json").json["cuda_problem"] is None
    gpu.emulated.fail_launches(True)
    result = cli("doctor", "--json")
    assert result.code == 1 and "launching the kernel" in result.json["cuda_problem"]


def test_doctor_names_a_library_that_the_listed_provider_lacks(gpu, gpu_runtime, cli):
    gpu_runtime.installed = False
    result = cli("doctor", "--json")
    assert result.code == 1 and "libcublasLt.so.13" in result.json["cuda_problem"]
    assert result.json["providers"] == ["CPUExecutionProvider"] and not result.json["cuda_kernel_problem"]


def test_host_crops_go_to_the_gpu_and_come_back(gpu, noiseless, crops):
    values = noiseless.protect(crops[:3], device="cuda")
    assert type(values) is np.ndarray and gpu.emulated.last_stream() > 2  # none of the default streams
    assert_same(values, noiseless.protect(crops[:3]))


def test_each_launch_draws_fresh_noise(gpu, crops):
    profile, batch = Profile.calibrate(crops, epsilon_mean=1), crops[[0, 0]].view(GpuArray)
    first, second = profile.protect(batch), profile.protect(batch)
    assert np.mean(first == second) < 0.15 and np.mean(first[0] == first[1]) < 0.15


@pytest.mark.parametrize("used_before", [False, True])
def test_capture_into_a_graph_is_refused(gpu, noiseless, crops, used_before):
    if used_before:
        noiseless.protect(crops[:1].view(GpuArray))
    gpu.stream.ptr = gpu.emulated.CAPTURING_STREAM
    with pytest.raises(DeviceError, match="same noise"):
        noiseless.protect(crops[:1].view(GpuArray))


def test_a_kernel_that_differs_from_the_cpu_never_serves(gpu, noiseless, crops, monkeypatch):
    honest = _native.testing_protect
    monkeypatch.setattr(
        _native, "testing_protect", lambda *given: honest(*given) ^ np.eye(3, 300, 299, np.int8)
    )
    for _ in range(2):
        with pytest.raises(DeviceError, match="self-test: 1 values"):
            noiseless.protect(crops[:1], device="cuda")


def test_a_wrong_gpu_or_tensor_is_an_error(gpu, noiseless, crops):
    with pytest.raises(DeviceError, match="choosing the GPU"):
        noiseless.protect(crops, device="cuda:7")
    with pytest.raises(InputError, match="another device"):
        noiseless.protect(crops.view(GpuArray), device="cpu")
    with pytest.raises(InputError, match="uint8"):
        noiseless.protect(crops.astype(np.float32).view(GpuArray))


def test_device_packets_are_bound_to_the_encoder_by_address(gpu, release, people, monkeypatch):
    session = runtime.open_session(release.read("encoder.onnx"))
    bindings = []

    def io_binding():
        """ONNX Runtime's own, told that the address is on the host, as it is here."""
        bindings.append(binding := session.io_binding())
        bind = binding.bind_input
        binding.bind_input = lambda name, device, *rest: bind(name, {"cuda": "cpu"}[device], *rest)
        return binding

    on_gpu = SimpleNamespace(io_binding=io_binding, run_with_iobinding=session.run_with_iobinding)
    monkeypatch.setattr(encoder, "open_session", lambda *_: on_gpu)
    values = release.profile.protect(people.crops[:3].view(GpuArray))
    found = Encoder(release, device="cuda").encode(
        [Packet(row, release.profile.fingerprint) for row in values]
    )
    assert len(bindings) == 1 and gpu.stream.waits
    np.testing.assert_allclose(found, session.run(None, {"packet": values.get()})[0], atol=1e-6)


@pytest.mark.skipif(cuda.why_not() is None, reason="there is a GPU")
def test_without_a_gpu_asking_for_one_says_why(noiseless, crops, release):
    with pytest.raises(DeviceError, match=r"driver|built without|no GPU"):
        noiseless.protect(crops, device="cuda")
    with pytest.raises(DeviceError, match="CUDA"):
        Encoder(release, device="cuda")

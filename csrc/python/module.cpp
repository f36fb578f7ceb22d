#include <pybind11/stl.h>

#include "core/align.h"
#include "core/entropy.h"
#include "core/envelope.h"
#include "cpu/kernels.h"
#include "cpu/protect.h"
#include "python/arrays.h"

namespace privface {

py::array_t<int8_t> protect_array(const Mechanism& mechanism, const NoiseKey& key, const Crops& crops,
                                  size_t threads) {
  const MechanismView& view = mechanism.view();
  const py::ssize_t faces = face_count(crops);
  auto values = view.layout == Layout::kCompact ? py::array_t<int8_t>(Shape{faces, view.count})
                                                : py::array_t<int8_t>(Shape{faces, kChannels, kSide, kSide});
  int8_t* out = values.mutable_data();
  {
    py::gil_scoped_release released;
    cpu::protect(view, key, crops.data(), faces, threads, out);
  }
  return values;
}

py::array_t<uint32_t> random_array(const NoiseKey& key, uint64_t face, size_t count) {
  if (count > size_t(1) << 35) throw Error(Error::kInput, "One key gives at most 2^35 words. Draw in parts.");
  py::array_t<uint32_t> words(whole_groups(count));
  uint32_t* out = words.mutable_data();
  {
    py::gil_scoped_release released;
    active_kernels().random_words(key, face, whole_groups(count) / kGroup, out);
  }
  return py::array_t<uint32_t>(count, out, words);
}

namespace {

py::array_t<float> block_dct(const Crops& crops, bool dctdp, size_t threads) {
  const py::ssize_t faces = face_count(crops), side = dctdp ? kSide : kBlocks;
  py::array_t<float> coefficients(Shape{faces, kChannels, side, side});
  float* out = coefficients.mutable_data();
  {
    py::gil_scoped_release released;
    cpu::transform(dctdp ? Layout::kDctdp : Layout::kCompact, crops.data(), faces, threads, out);
  }
  return coefficients;
}

std::optional<Crops> align_array(const Crops& image, const std::array<float, 10>& landmarks) {
  if (image.ndim() != 3 || image.shape(2) != 3)
    throw Error(Error::kInput, "An image must have the shape (H, W, 3).");
  const Frame frame{image.data(), int(image.shape(1)), int(image.shape(0)), 3 * image.shape(1),
                    PixelFormat::kRgb};
  Crops crop({kSide, kSide, 3});
  uint8_t* out = crop.mutable_data();
  {
    py::gil_scoped_release released;
    if (!align(frame, landmarks.data(), out)) out = nullptr;
  }
  return out ? std::optional(crop) : std::nullopt;
}

void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    constexpr const char* names[] = {"InputError", "FormatError", "EntropyError", "DeviceError"};
    py::set_error(py::module_::import("pyprivface.errors").attr(names[error.kind]), error.what());
  }
}

void bind_kernels(py::module_& module) {
  py::class_<Mechanism>(module, "Mechanism")
      .def(py::init<std::string_view>())
      .def_property_readonly("section_size", &Mechanism::section_size)
      .def("protect", [](const Mechanism& mechanism, const Crops& crops, size_t threads) {
        return protect_array(mechanism, FreshKey(), crops, threads);
      });
  module.def("block_dct", block_dct);
  module.def("random_words", [](size_t count) { return random_array(FreshKey(), 0, count); });
  module.def("built_targets", [] {
    py::dict runs;
    for (int target = 0; target < target_count(); ++target) runs[target_name(target)] = target_runs(target);
    return runs;
  });
  module.def("active_target", [] { return target_name(active_target()); });
  module.def("force_target", force_target);
  module.attr("MAX_SPAN") = kMaxSpan;
  module.attr("MIN_RATE") = kMinRate;
  module.attr("MIN_RANGE") = kMinRange;
  module.attr("RATE_MARGIN") = kRateMargin;
}

void bind_capture(py::module_& module) {
  module.def("align", align_array);
  module.def("pack_envelope", [](uint8_t kind, std::string_view fingerprint, std::string_view challenge,
                                 std::string_view payload) {
    return py::bytes(Envelope{Envelope::Kind(kind), fingerprint, challenge, payload}.pack());
  });
  module.def("unpack_envelope", [](std::string_view data) {
    const Envelope found = Envelope::unpack(data);
    return py::make_tuple(int(found.kind), py::bytes(found.fingerprint), py::bytes(found.challenge),
                          py::bytes(found.payload));
  });
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::register_local_exception_translator(translate);
  bind_kernels(module);
  bind_capture(module);
  bind_testing(module);
}

}  // namespace privface

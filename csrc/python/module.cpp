#include <pybind11/stl.h>

#include "core/entropy.h"
#include "cpu/kernels.h"
#include "cpu/protect.h"
#include "python/arrays.h"

void bind_search(pybind11::module_& module);

namespace privface {

py::array_t<int8_t> protect_array(const Mechanism& mechanism, const NoiseKey& key, const Crops& crops,
                                  size_t threads) {
  const MechanismView& view = mechanism.view();
  const py::ssize_t faces = face_count(crops);
  return filled<int8_t>(values_shape(view.layout, faces, view.count),
                        [&](int8_t* out) { cpu::protect(view, key, crops.data(), faces, threads, out); });
}

py::array_t<uint32_t> random_array(const NoiseKey& key, uint64_t face, size_t count) {
  if (count > size_t(1) << 35) throw Error(Error::kInput, "One key gives at most 2^35 words. Draw in parts.");
  const auto words = filled<uint32_t>({py::ssize_t(whole_groups(count))}, [&](uint32_t* out) {
    active_kernels().random_words(key, face, whole_groups(count) / kGroup, out);
  });
  return py::array_t<uint32_t>(count, words.data(), words);
}

namespace {

py::array_t<float> block_dct(const Crops& crops, Layout layout, size_t threads) {
  const py::ssize_t faces = face_count(crops), side = blocks_along(layout);
  return filled<float>({faces, kChannels, side, side},
                       [&](float* out) { cpu::transform(layout, crops.data(), faces, threads, out); });
}

void bind_kernels(py::module_& module) {
  py::class_<Mechanism>(module, "Mechanism")
      .def(py::init<std::string_view>())
      .def_property_readonly("section_size", &Mechanism::section_size)
      .def("protect", [](const Mechanism& mechanism, const Crops& crops, size_t threads) {
        return protect_array(mechanism, FreshKey(), crops, threads);
      });
  py::enum_<Layout>(module, "Layout").value("COMPACT", Layout::kCompact).value("DCTDP", Layout::kDctdp);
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

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::register_local_exception_translator(translate_error);
  bind_kernels(module);
  bind_sealing(module);
  bind_capture(module);
  bind_testing(module);
  bind_cuda(module);
  bind_search(module);
}

}  // namespace privface

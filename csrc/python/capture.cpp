// The capture core for Python, which decodes the photo and runs the detector when asked.
#include <pybind11/complex.h>
#include <pybind11/stl.h>

#include "capture/guidance.h"
#include "capture/level.h"
#include "capture/search.h"
#include "core/onnx.h"
#include "python/arrays.h"

namespace privface {
namespace {

using Pixels = py::array_t<uint8_t, py::array::c_style>;
using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;

Frame frame_of(const Pixels& image, bool bgr) {
  if (image.ndim() != 3 || image.shape(2) != 3 || std::max(image.shape(0), image.shape(1)) > kMaxFrameSide) {
    throw Error(Error::kInput, "An image must have the shape (H, W, 3), with sides of at most 1,048,576.");
  }
  return {image.data(), int(image.shape(1)), int(image.shape(0)), 3 * image.shape(1),
          bgr ? PixelFormat::kBgr : PixelFormat::kRgb};
}

std::optional<Crops> align_array(const Pixels& image, const std::array<float, 10>& landmarks) {
  const Frame frame = frame_of(image, false);
  bool aligned = false;
  const Crops crop = filled<uint8_t>({kSide, kSide, 3},
                                     [&](uint8_t* out) { aligned = align(frame, landmarks.data(), out); });
  return aligned ? std::optional(crop) : std::nullopt;
}

Crops level_array(const Crops& crops) {
  const py::ssize_t faces = face_count(crops);
  return filled<uint8_t>({faces, kSide, kSide, 3}, [&](uint8_t* out) {
    std::copy_n(crops.data(), faces * kCropBytes, out);
    for (py::ssize_t face = 0; face < faces; ++face) level(out + face * kCropBytes);
  });
}

View next_view(const Search& search) {
  if (search.done()) throw Error(Error::kInput, "This search is done.");
  return search.view();
}

Floats render_array(Search& search, const Pixels& image, bool bgr, int reduction) {
  const Frame frame = frame_of(image, bgr);
  const View view = next_view(search);
  return filled<float>({1, 3, view.height, view.width},
                       [&](float* out) { search.render(frame, reduction, out); });
}

void see_arrays(Search& search, const std::array<Floats, kOutputNames.size()>& arrays) {
  const View view = next_view(search);
  Outputs outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (size_t(arrays[i].size()) != output_size(view, i)) {
      throw Error(Error::kModel, "This detector's outputs are not of YuNet's sizes. Use YuNet's ONNX file.");
    }
    outputs[i] = arrays[i].data();
  }
  search.see(outputs);
}

py::tuple box_tuple(const Detection& face, int width, int height) {
  const Box box = face.box_within(width, height);
  return py::make_tuple(box.x, box.y, box.width, box.height);
}

py::tuple capture_tuple(const Detection& face, const Pixels& image, bool bgr, int reduction) {
  const Frame frame = frame_of(image, bgr);
  Assessment judged;
  const Crops crop = filled<uint8_t>(
      {kSide, kSide, 3}, [&](uint8_t* out) { judged = capture_crop(frame, reduction, face, out); });
  const Pose& pose = judged.pose;
  return py::make_tuple(crop, py::make_tuple(pose.yaw, pose.pitch, pose.roll), judged.quality,
                        name_of(judged.problem), advice_for(judged.problem));
}

}  // namespace

void bind_capture(py::module_& module) {
  py::enum_<Choice>(module, "Choice")
      .value("all", Choice::kAll)
      .value("largest", Choice::kLargest)
      .value("central", Choice::kCentral);
  py::class_<Search>(module, "Search")
      .def(py::init<int, int, Choice>())
      .def("done", &Search::done)
      .def("allowed_reduction", &Search::allowed_reduction)
      .def("render", render_array)
      .def("see", see_arrays)
      .def("faces", &Search::faces);
  py::class_<Detection>(module, "Detection")
      .def_readonly("score", &Detection::score)
      .def_readonly("landmarks", &Detection::landmarks)
      .def("box", box_tuple)
      .def("capture", capture_tuple);
  module.attr("NO_FACE_ADVICE") = advice_for(Problem::kNoFace);
  module.attr("DETECTOR_OUTPUTS") = kOutputNames;
  module.def("without_specks", without_specks);
  module.def("without_shapes", [](std::string_view model) { return py::bytes(without_shapes(model)); });
  module.def("require_self_contained", require_self_contained);
  module.def("align", align_array);
  module.def("level", level_array);
}

}  // namespace privface

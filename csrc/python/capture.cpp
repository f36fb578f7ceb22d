// The capture core for Python, which decodes the photo and runs the detector when asked.
#include <pybind11/complex.h>
#include <pybind11/stl.h>

#include "capture/follower.h"
#include "capture/level.h"
#include "capture/visit.h"
#include "core/onnx.h"
#include "core/signature_rules.h"
#include "python/arrays.h"

namespace privface {
namespace {

using Pixels = py::array_t<uint8_t, py::array::c_style>;
using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;

// It keeps its planes alive.
struct HeldFrame : Frame {
  std::vector<Pixels> planes;
};

HeldFrame hold_frame(PixelFormat format, int width, int height, const std::vector<Pixels>& arrays,
                     const std::vector<ptrdiff_t>& strides, int step, bool video_range, bool bt709) {
  std::array<Plane, 3> planes;
  if (arrays.size() > planes.size() || strides.size() != arrays.size()) {
    throw Error(Error::kInput, "A frame has one to three planes. Give a stride for each.");
  }
  for (size_t i = 0; i < arrays.size(); ++i)
    planes[i] = {arrays[i].data(), size_t(arrays[i].size()), strides[i], step};
  return {checked_frame(int(format), width, height, planes, video_range, bt709), arrays};
}

Pixels rgb_array(const HeldFrame& frame) {
  return filled<uint8_t>({frame.height, frame.width, 3},
                         [&](uint8_t* out) { resample(frame, {0, 1}, 1, frame.width, frame.height, out); });
}

std::optional<Crops> align_array(const Pixels& image, const std::array<float, 10>& landmarks) {
  if (image.ndim() != 3 || image.shape(2) != 3 || std::max(image.shape(0), image.shape(1)) > kMaxFrameSide) {
    throw Error(Error::kInput, "An image must have the shape (H, W, 3), with sides of at most 1,048,576.");
  }
  const Frame frame{image.data(), int(image.shape(1)), int(image.shape(0)), 3 * image.shape(1),
                    PixelFormat::kRgb};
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

// `Looker` is a Search or a Follower.
template <class Looker>
View next_view(const Looker& looker) {
  if (looker.done()) throw Error(Error::kInput, "This search is done.");
  return looker.view();
}

template <class Looker, class... Reduction>
Floats render_array(Looker& looker, const HeldFrame& frame, Reduction... reduction) {
  const View view = next_view(looker);
  return filled<float>({1, 3, view.height, view.width},
                       [&](float* out) { looker.render(frame, reduction..., out); });
}

template <class Looker>
void see_arrays(Looker& looker, const std::array<Floats, kOutputNames.size()>& arrays) {
  const View view = next_view(looker);
  Outputs outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_output_size(view, i, arrays[i].size());
    outputs[i] = arrays[i].data();
  }
  looker.see(outputs);
}

// The crop, and then the fields of a pyprivface.capture.Face.
py::tuple sighting_tuple(const Sighting& seen) {
  const auto& [pose, quality, problem] = seen.assessment;
  const Box& box = seen.box;
  return py::make_tuple(Crops({kSide, kSide, 3}, seen.crop.data()),
                        py::make_tuple(box.x, box.y, box.width, box.height), seen.detection.landmarks,
                        py::make_tuple(pose.yaw, pose.pitch, pose.roll), quality, name_of(problem),
                        advice_for(problem));
}

void bind_frames(py::module_& module) {
  py::enum_<PixelFormat>(module, "PixelFormat")
      .value("rgb", PixelFormat::kRgb)
      .value("bgr", PixelFormat::kBgr)
      .value("rgba", PixelFormat::kRgba)
      .value("bgra", PixelFormat::kBgra)
      .value("nv21", PixelFormat::kNv21)
      .value("nv12", PixelFormat::kNv12)
      .value("i420", PixelFormat::kI420);
  py::class_<HeldFrame>(module, "Frame").def(py::init(&hold_frame)).def("rgb", rgb_array);
  module.def("pixel_bytes", pixel_bytes);
  module.def("align", align_array);
  module.def("level", level_array);
}

void bind_detection(py::module_& module) {
  py::enum_<Choice>(module, "Choice")
      .value("all", Choice::kAll)
      .value("largest", Choice::kLargest)
      .value("central", Choice::kCentral);
  py::class_<Search>(module, "Search")
      .def(py::init<int, int, Choice>())
      .def("done", &Search::done)
      .def("allowed_reduction", &Search::allowed_reduction)
      .def("render", render_array<Search, int>)
      .def("see", see_arrays<Search>)
      .def("faces", &Search::faces);
  py::class_<Detection>(module, "Detection")
      .def_readonly("score", &Detection::score)
      .def_readonly("landmarks", &Detection::landmarks)
      .def("sight", [](const Detection& face, const HeldFrame& frame, int reduction, int width, int height) {
        std::optional<py::gil_scoped_release> released(std::in_place);
        const Sighting seen = sight(frame, reduction, face, width, height);
        released.reset();
        return sighting_tuple(seen);
      });
  module.attr("NO_FACE_ADVICE") = advice_for(Problem::kNoFace);
  module.attr("DETECTOR_OUTPUTS") = kOutputNames;
  module.attr("SMALL_DETECTOR_INPUT") = kSmallDetectorInput;
  module.attr("MAX_DETECTOR_THREADS") = kMaxDetectorThreads;
  module.def("without_specks", without_specks);
  module.def("without_shapes", [](std::string_view model) { return py::bytes(without_shapes(model)); });
  module.def("require_self_contained", require_self_contained);
}

void bind_video(py::module_& module) {
  py::class_<Guidance>(module, "Guidance")
      .def_readonly("faces", &Guidance::faces)
      .def_readonly("track", &Guidance::track)
      .def("problem",
           [](const Guidance& guidance) {
             return std::pair(name_of(guidance.problem), advice_for(guidance.problem));
           })
      .def("sighting", [](const Guidance& guidance) {
        return guidance.face ? std::optional(sighting_tuple(*guidance.face)) : std::nullopt;
      });
  py::class_<Follower>(module, "Follower")
      .def(py::init<Choice>())
      .def("start", &Follower::start)
      .def("done", &Follower::done)
      .def("render", render_array<Follower>)
      .def("see", see_arrays<Follower>)
      .def("finish", [](Follower& follower, const HeldFrame& frame) { return follower.finish(frame); });
  py::class_<Visit>(module, "Visit")
      .def(py::init<size_t>())
      .def("offer", &Visit::offer)
      .def("ready", &Visit::ready)
      .def("clear", &Visit::clear)
      .def("crops", [](const Visit& visit) {
        return Crops({int(visit.size()), kSide, kSide, 3}, visit.crops().data());
      });
  py::class_<SignatureRules>(module, "SignatureRules")
      .def(py::init<size_t, std::vector<float>, const std::vector<double>&, const std::vector<double>&>())
      .def("frames_to_pool", [](const SignatureRules& rules, const Floats& vectors) {
        return rules.frames_to_pool(vectors.data(), vectors.size() / rules.dimension());
      });
  module.attr("USUAL_FRAMES") = Visit::kUsualFrames;
  module.attr("MAX_FRAMES") = Visit::kMaxFrames;
  module.attr("SAYS_TOO_LITTLE_ADVICE") = kSaysTooLittleAdvice;
}

}  // namespace

void bind_capture(py::module_& module) {
  bind_frames(module);
  bind_detection(module);
  bind_video(module);
}

}  // namespace privface

// The capture core for a browser, which supplies the pixels and runs the detector when asked.
#include "capture/follower.h"
#include "capture/visit.h"
#include "core/onnx.h"
#include "wasm/arrays.h"

namespace privface {
namespace {

val face_object(const Sighting& seen) {
  val box = val::object(), pose = val::object(), landmarks = val::array(), face = val::object();
  box.set("x", seen.box.x);
  box.set("y", seen.box.y);
  box.set("width", seen.box.width);
  box.set("height", seen.box.height);
  pose.set("yaw", seen.assessment.pose.yaw);
  pose.set("pitch", seen.assessment.pose.pitch);
  pose.set("roll", seen.assessment.pose.roll);
  for (const Point& landmark : seen.detection.landmarks) {
    val point = val::object();
    point.set("x", landmark.real());
    point.set("y", landmark.imag());
    landmarks.call<void>("push", point);
  }
  face.set("box", box);
  face.set("pose", pose);
  face.set("landmarks", landmarks);
  face.set("quality", seen.assessment.quality);
  return face;
}

val guidance_object(const Guidance& guidance, const Frame& frame) {
  const bool good = guidance.problem == Problem::kNone;
  val object = val::object();
  object.set("width", frame.width);
  object.set("height", frame.height);
  object.set("faces", guidance.faces);
  object.set("face", guidance.face ? face_object(*guidance.face) : val::null());
  object.set("problem", good ? val::null() : val(name_of(guidance.problem)));
  object.set("advice", good ? val::null() : val(advice_for(guidance.problem)));
  return object;
}

// One photo, or the frames of one video, and the crops that are kept of them.
class Scene {
 public:
  Scene(Choice choice, size_t frames) : choice_(choice), follower_(choice), visit_(frames) {}
  ~Scene() { explicit_bzero(pixels_.data(), pixels_.size()); }

  // For the RGBA pixels of the next photo or frame.
  val room(int width, int height) {
    check_frame_size(width, height);
    if (4.0 * width * height > double(INT32_MAX)) throw std::bad_alloc();
    pixels_.resize(size_t(4) * width * height);
    frame_ = {pixels_.data(), width, height, 4 * width, PixelFormat::kRgba};
    return view_of(pixels_);
  }

  void start_photo() { search_.emplace(frame_.width, frame_.height, choice_); }

  void start_frame(double seconds) {
    follower_.start(frame_.width, frame_.height, seconds);
    seconds_ = seconds;
  }

  // The detector's next input, or null if it has seen enough.
  val render() {
    if (search_ ? search_->done() : follower_.done()) return val::null();
    const View next = view();
    input_.resize(size_t(3) * next.width * next.height);
    search_ ? search_->render(frame_, 1, input_.data()) : follower_.render(frame_, input_.data());
    val picture = val::object();
    picture.set("width", next.width);
    picture.set("height", next.height);
    picture.set("values", view_of(input_));
    return picture;
  }

  // `arrays` holds the detector's outputs by name.
  void see(const val& arrays) {
    std::array<std::vector<float>, kOutputNames.size()> copies;
    Outputs outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const val array = arrays[kOutputNames[i]];
      if (!array.isUndefined()) copies[i] = vector_of<float>(array);
      if (copies[i].size() != output_size(view(), i)) {
        throw Error(Error::kModel, "The release's detector is not YuNet. Export it with YuNet's ONNX file.");
      }
      outputs[i] = copies[i].data();
    }
    search_ ? search_->see(outputs) : follower_.see(outputs);
  }

  val finish() {
    const Guidance guidance = search_ ? guide(frame_, search_->faces()) : follower_.finish(frame_);
    visit_.offer(guidance, seconds_);
    return guidance_object(guidance, frame_);
  }

  bool ready() const { return visit_.ready(); }

  val take_crops() {
    const val crops = copy_of(visit_.crops());
    visit_.clear();
    return crops;
  }

 private:
  View view() const { return search_ ? search_->view() : follower_.view(); }

  Choice choice_;
  std::vector<uint8_t> pixels_;
  Frame frame_{};
  double seconds_ = 0;
  std::vector<float> input_;
  std::optional<Search> search_;  // of a photo
  Follower follower_;
  Visit visit_;
};

val without_shapes_array(const std::string& model) { return copy_of(without_shapes(model)); }

void check_model(const std::string& model, const std::string& name) { require_self_contained(model, name); }

}  // namespace

EMSCRIPTEN_BINDINGS(capture) {
  emscripten::enum_<Choice>("Choice")
      .value("only", Choice::kAll)
      .value("largest", Choice::kLargest)
      .value("central", Choice::kCentral);
  emscripten::class_<Scene>("Scene")
      .constructor<Choice, size_t>()
      .function("room", &Scene::room)
      .function("startPhoto", &Scene::start_photo)
      .function("startFrame", &Scene::start_frame)
      .function("render", &Scene::render)
      .function("see", &Scene::see)
      .function("finish", &Scene::finish)
      .function("ready", &Scene::ready)
      .function("takeCrops", &Scene::take_crops);
  emscripten::constant("USUAL_FRAMES", Visit::kUsualFrames);
  emscripten::function("withoutShapes", without_shapes_array);
  emscripten::function("requireSelfContained", check_model);
}

}  // namespace privface

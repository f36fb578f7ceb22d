// One camera: frames in, and guidance and a signature out. csrc/capture decides; this runs the detector.
#include <algorithm>

#include "capi/boundary.h"
#include "capi/capture/release.h"
#include "capi/capture/signature.h"
#include "capi/privface_capture.h"
#include "capture/follower.h"
#include "capture/visit.h"

using namespace privface;

struct privface_capture {
  std::shared_ptr<const Release> release;
  Choice choice;
  Follower follower;
  Visit visit;
  Guidance last = {};
  std::vector<float> input = {};

  // `Looker` is a Search or a Follower.
  template <class Looker, class... Reduction>
  void look(Looker& looker, const Frame& frame, Reduction... reduction) {
    while (!looker.done()) {
      const View view = looker.view();
      input.resize(size_t(3) * view.width * view.height);
      looker.render(frame, reduction..., input.data());
      looker.see(release->detect(view, input).first);
    }
  }

  void forget() {
    visit.clear();
    last = {};
  }
};

namespace {

privface_guidance describe(const Guidance& guidance, bool ready) {
  privface_guidance told = {};
  if (guidance.problem != Problem::kNone) {
    told.problem = name_of(guidance.problem);
    told.advice = advice_for(guidance.problem);
  }
  told.ready = ready;
  told.faces = int32_t(guidance.faces);
  told.track = guidance.track;
  if (!guidance.face) return told;
  const auto& [detection, box, assessment, crop] = *guidance.face;
  told.x = float(box.x);
  told.y = float(box.y);
  told.width = float(box.width);
  told.height = float(box.height);
  for (size_t i = 0; i < detection.landmarks.size(); ++i) {
    told.landmarks[2 * i] = float(detection.landmarks[i].real());
    told.landmarks[2 * i + 1] = float(detection.landmarks[i].imag());
  }
  told.yaw = float(assessment.pose.yaw);
  told.pitch = float(assessment.pose.pitch);
  told.roll = float(assessment.pose.roll);
  told.quality = float(assessment.quality);
  return told;
}

// see(frame) sets the capture's last guidance, and says whether a signature is ready. If it fails, nobody
// knows who was in view, so nothing that was kept may stand in for them.
template <class See>
privface_status take_in(privface_capture* capture, const privface_image* image, privface_guidance* guidance,
                        const See& see) {
  const privface_status status = guarded([&] {
    require(capture && image && guidance);
    const bool ready = see(frame_of(*image));
    *guidance = describe(capture->last, ready);
    return PRIVFACE_OK;
  });
  if (status != PRIVFACE_OK && capture) capture->forget();
  if (status != PRIVFACE_OK && guidance) *guidance = describe({}, false);
  return status;
}

}  // namespace

privface_status privface_capture_new(const privface_release* release, int32_t choice, int32_t frames,
                                     privface_capture** capture) {
  return guarded([&] {
    require(release && capture);
    *capture = nullptr;
    require(choice >= PRIVFACE_ONLY_FACE && choice <= PRIVFACE_CENTRAL_FACE,
            "The choice of face is unknown. Pass a privface_choice.");
    const Visit visit(frames ? size_t(frames) : Visit::kUsualFrames);
    *capture = new privface_capture{release->shared, Choice(choice), Follower(Choice(choice)), visit};
    return PRIVFACE_OK;
  });
}

void privface_capture_free(privface_capture* capture) { delete capture; }

privface_status privface_capture_frame(privface_capture* capture, const privface_image* image, double seconds,
                                       privface_guidance* guidance) {
  return take_in(capture, image, guidance, [&](const Frame& frame) {
    capture->follower.start(frame.width, frame.height, seconds);
    capture->look(capture->follower, frame);
    capture->last = capture->follower.finish(frame);
    capture->visit.offer(capture->last, seconds);
    return capture->visit.ready();
  });
}

privface_status privface_capture_photo(privface_capture* capture, const privface_image* image,
                                       privface_guidance* guidance) {
  return take_in(capture, image, guidance, [&](const Frame& frame) {
    Search search(frame.width, frame.height, capture->choice);
    capture->look(search, frame, 1);
    capture->forget();
    capture->last = guide(frame, search.faces());
    capture->visit.offer(capture->last, 0);
    return capture->visit.size() > 0;
  });
}

privface_status privface_capture_crop(const privface_capture* capture, uint8_t* crop) {
  return guarded([&] {
    require(capture && crop);
    if (!capture->last.face) return fail(PRIVFACE_POOR_PHOTO, advice_for(Problem::kNoFace));
    std::copy_n(capture->last.face->crop.data(), PRIVFACE_CROP_BYTES, crop);
    return PRIVFACE_OK;
  });
}

privface_status privface_capture_signature(privface_capture* capture, privface_signature** signature) {
  return guarded([&] {
    require(capture && signature);
    *signature = nullptr;
    if (capture->visit.size() == 0) return fail(PRIVFACE_POOR_PHOTO, advice_for(capture->last.problem));
    const Wiped<std::vector<uint8_t>> crops(capture->visit.crops());
    capture->forget();
    const std::optional<Signature> pooled = capture->release->encode(crops);
    if (!pooled) return fail(PRIVFACE_POOR_PHOTO, kSaysTooLittleAdvice);
    *signature = new privface_signature{*pooled};
    return PRIVFACE_OK;
  });
}

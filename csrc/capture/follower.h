// Following faces through a video. Most frames cost one small look at each face, where it was last. A few
// times a second the whole frame is scanned too, for anyone who has come. It is driven as a Search is:
//
//   for (follower.start(frame.width, frame.height, seconds); !follower.done();) {
//     follower.render(frame, input);   // of the size that follower.view() gives
//     follower.see(run_detector(input));
//   }
//   const Guidance guidance = follower.finish(frame);
#pragma once

#include "capture/guidance.h"
#include "capture/look.h"
#include "capture/search.h"

namespace privface {

class Follower {
 public:
  explicit Follower(Choice choice) : choice_(choice) {}

  // `seconds` is the frame's time on any steady clock. A frame that was not finished is dropped. The first
  // frame, and one after a pause or of another size, is searched as a photo is.
  void start(int width, int height, double seconds);

  bool done() const { return !closeup_ && !search_; }
  View view() const { return closeup_ ? closeup_->view() : search_->view(); }
  void render(const Frame& frame, float* input);
  void see(const Outputs& outputs);

  // The guidance's `track` counts from 1, and is 0 unless there is one face. It stays the same only while one
  // face stays in view, alone or chosen, and looks in each frame much as in the one before.
  Guidance finish(const Frame& frame);

 private:
  void follow_next();
  void look_around();
  void take(const std::vector<Detection>& faces);

  Choice choice_;
  int width_ = 0, height_ = 0;
  int turn_ = 0;                     // degrees: how the camera was held when a face was last seen
  double now_ = 0, scanned_at_ = 0;  // seconds
  int unscanned_frames_ = 0;
  bool scan_due_ = true;
  std::vector<Detection> waiting_;  // the last frame's faces that are not yet followed into this one
  std::vector<Detection> faces_;
  bool lost_ = false;  // a face, in this frame
  std::optional<Closeup> closeup_;
  std::optional<Search> search_;
  uint32_t track_ = 0;
  std::optional<Look> look_;  // of the track's last crop, until the track ends
};

}  // namespace privface

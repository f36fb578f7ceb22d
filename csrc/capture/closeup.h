// From a rough detection to landmarks that do not depend on the face's size, tilt or light.
//
// YuNet answers as if every face were nearly upright: it reports a third of a tilt, and gives upright
// landmarks for an upside-down face, with a somewhat lower score. So it is shown the face in a window of one
// size, turned the way that scores best, and the window follows its answers until they stop moving.
#pragma once

#include <optional>

#include "capture/yunet.h"

namespace privface {

// An upright face in fair light scores above this, and few other things do.
constexpr double kSureScore = 0.88;

constexpr double kWindowStep = 1.3;  // crop pixels for each of the window's

class Closeup {
 public:
  // `thorough` tries every turn even of a thing that looks little like a face at first.
  Closeup(const Detection& rough, bool thorough);

  // For a face of a video's last frame. One look is enough, unless the face has moved far.
  static Closeup following(const Detection& last);

  bool done() const { return done_; }
  View view() const;
  void see(const Outputs& outputs);

  // Once done: the face, unless it was none.
  const std::optional<Detection>& face() const { return face_; }

 private:
  std::optional<Detection> nearest(const Outputs& outputs) const;
  bool turns_left() const;
  void try_turn(const std::optional<Detection>& seen);
  void follow(const std::optional<Detection>& seen);
  void settle(const std::optional<Detection>& seen);

  Placement start_, crop_;  // where the crop lay at first, and where the next look takes it to lie
  Point pivot_;
  bool thorough_, turning_ = true, done_ = false;
  int turns_ = 0, looks_ = 0;
  Placement best_crop_{};
  double best_merit_ = 0;
  bool steady_ = false;  // `face_` is a look that agreed with its window
  bool following_ = false;
  std::optional<Detection> face_;
};

}  // namespace privface

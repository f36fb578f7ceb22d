#include "capture/follower.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.h"

namespace privface {
namespace {

// The longest time between scans, and the most frames, for a video that is read faster than it plays.
constexpr double kScanSeconds = 0.42;
constexpr int kScanFrames = 12;
constexpr double kPauseSeconds = 1;  // in which one person can take another's place
constexpr size_t kMaxFollowed = 8;
constexpr double kDoubtfulScore = 0.85;  // what is followed may be the wrong way up, or no face any more

// To a quarter turn. A head can lean further than 45 degrees in front of an upright camera.
int camera_turn(const Detection& face) {
  const double tilt = std::arg(fit_template(face.landmarks).step) / kDegree;
  return std::abs(tilt) < 60 ? 0 : (90 * int(std::lround(tilt / 90)) + 360) % 360;
}

}  // namespace

void Follower::start(int width, int height, double seconds) {
  check_frame_size(width, height);
  if (!std::isfinite(seconds)) throw Error(Error::kInput, "A frame's time must be a number of seconds.");
  const double interval = seconds - now_;
  const bool follows_on =
      done() && width == width_ && height == height_ && interval >= 0 && interval < kPauseSeconds;
  if (!follows_on) {
    faces_.clear();
    look_.reset();
  }
  const bool next_is_late = seconds + interval - scanned_at_ > kScanSeconds;
  scan_due_ = !follows_on || next_is_late || ++unscanned_frames_ >= kScanFrames;
  if (scan_due_) {
    scanned_at_ = seconds;
    unscanned_frames_ = 0;
  }
  width_ = width;
  height_ = height;
  now_ = seconds;

  lost_ = false;
  waiting_ = std::exchange(faces_, {});
  search_.reset();
  follow_next();
}

void Follower::render(const Frame& frame, float* input) {
  if (closeup_) {
    privface::render(closeup_->view(), frame, 1, input);
  } else {
    search_->render(frame, 1, input);
  }
}

void Follower::see(const Outputs& outputs) {
  if (closeup_) {
    closeup_->see(outputs);
    if (!closeup_->done()) return;
    if (closeup_->face()) {
      keep_distinct(faces_, *closeup_->face());
    } else {
      lost_ = true;
    }
    follow_next();
  } else {
    search_->see(outputs);
    if (!search_->done()) return;
    take(search_->faces());
    search_.reset();
  }
}

void Follower::follow_next() {
  closeup_.reset();
  if (waiting_.empty()) return look_around();
  closeup_ = Closeup::following(waiting_.back());
  waiting_.pop_back();
}

void Follower::look_around() {
  const bool doubtful =
      std::all_of(faces_.begin(), faces_.end(), [](auto& face) { return face.score < kDoubtfulScore; });
  if (lost_ || (scan_due_ && doubtful)) {
    search_.emplace(width_, height_, choice_);
  } else if (scan_due_ || faces_.empty()) {
    search_ = Search::glance(width_, height_, choice_, turn_, faces_);
  }
}

void Follower::take(const std::vector<Detection>& faces) {
  faces_ = without_specks(faces);
  std::stable_sort(faces_.begin(), faces_.end(), [](auto& a, auto& b) { return a.width > b.width; });
  faces_.resize(std::min(faces_.size(), kMaxFollowed));
  if (!faces_.empty()) turn_ = camera_turn(faces_.front());
}

Guidance Follower::finish(const Frame& frame) {
  Guidance guidance = guide(frame, faces_);
  if (guidance.faces != 1) {
    look_.reset();
    return guidance;
  }
  const Look look(guidance.face->crop.data());
  if (!look_ || !look_->resembles(look)) ++track_;
  look_ = look;
  guidance.track = track_;
  return guidance;
}

}  // namespace privface

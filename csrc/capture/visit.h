// The best frames of one person's stay in front of the camera.
//
// Offer the guidance of every frame until the visit is ready. Then protect and encode its crops, and pool the
// signatures that SignatureRules::frames_to_pool names. So two people's faces are pooled only if they pass
// for one both by their pixels, from frame to frame, and by their signatures.
#pragma once

#include "capture/guidance.h"

namespace privface {

class Visit {
 public:
  static constexpr size_t kUsualFrames = 3, kMaxFrames = 16;

  explicit Visit(size_t frames = kUsualFrames);

  // Keeps the frame if it is among the best of its track. Any other track, or none, drops what was kept.
  void offer(const Guidance& guidance, double seconds);

  // Whether it has had a fair choice of frames, or has waited long enough and has one.
  bool ready() const;

  size_t size() const { return best_.size(); }
  std::vector<uint8_t> crops() const;  // one after another, the best first

  void clear();

 private:
  size_t frames_, offered_ = 0;  // wanted, and the good ones seen in this track
  uint32_t track_ = 0;
  std::optional<double> first_good_;  // seconds, over all tracks since a frame without a face
  double now_ = 0;
  std::vector<Sighting> best_;
};

}  // namespace privface

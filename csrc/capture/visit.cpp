#include "capture/visit.h"

#include <algorithm>

#include "core/error.h"

namespace privface {
namespace {

constexpr size_t kChoice = 3;  // good frames seen for each that is kept
constexpr double kPatienceSeconds = 1;

}  // namespace

Visit::Visit(size_t frames) : frames_(frames) {
  if (frames < 1 || frames > kMaxFrames) throw Error(Error::kInput, "A visit pools 1 to 16 frames.");
}

void Visit::offer(const Guidance& guidance, double seconds) {
  if (guidance.faces != 1) return clear();
  if (guidance.track != track_ || guidance.track == 0) {
    best_.clear();
    offered_ = 0;
    track_ = guidance.track;
  }
  now_ = seconds;
  if (guidance.problem != Problem::kNone) return;
  if (!first_good_ || seconds < *first_good_) first_good_ = seconds;
  ++offered_;
  const double quality = guidance.face->assessment.quality;
  const auto worse =
      std::find_if(best_.begin(), best_.end(), [&](auto& kept) { return kept.assessment.quality < quality; });
  best_.insert(worse, *guidance.face);
  if (best_.size() > frames_) best_.pop_back();
}

bool Visit::ready() const {
  return !best_.empty() && (offered_ >= kChoice * frames_ || now_ - *first_good_ >= kPatienceSeconds);
}

std::vector<uint8_t> Visit::crops() const {
  std::vector<uint8_t> crops;
  for (const Sighting& kept : best_) crops.insert(crops.end(), kept.crop.begin(), kept.crop.end());
  return crops;
}

void Visit::clear() { *this = Visit(frames_); }

}  // namespace privface

#include "capture/closeup.h"

#include <algorithm>

namespace privface {
namespace {

constexpr int kWindow = 96;
// YuNet's box, in a crop. The window has the same centre.
constexpr Point kBoxCentre(55.5, 65);
constexpr double kBoxHeight = 108;

constexpr double kTurns[] = {0, 180, 45, -135, -45, 135, 90, -90};
constexpr double kUprightScore = 0.92;  // no upside-down face scores this
constexpr double kGoodScore = 0.9;      // nor one that leans by 45 degrees, this
constexpr double kTurnPenalty = 0.01;   // a turn must score better by more than chance
constexpr double kMinScore = 0.7, kMinTurnedScore = 0.8, kFaintScore = 0.4;

constexpr double kTiltGain = 2.5;  // a little under the true 3, since noise grows with it
constexpr double kSteadyTilt = 2.5 * kDegree, kSteadyZoom = 0.1, kSteadyShift = 6;
constexpr int kMaxLooks = 7;

// In video. Up to the first, one look gives good landmarks. Within the second, the face has kept still.
constexpr double kFollowedMovement = 2, kStillMovement = 0.4;

void turn_about_centroid(Landmarks& landmarks, double angle) {
  const Point centre = centroid(landmarks), turn = std::polar(1.0, angle);
  for (Point& point : landmarks) point = centre + (point - centre) * turn;
}

Detection mean_of(Detection first, const Detection& second) {
  first.score = (first.score + second.score) / 2;
  first.centre = (first.centre + second.centre) / 2.0;
  first.width = (first.width + second.width) / 2;
  first.height = (first.height + second.height) / 2;
  for (size_t i = 0; i < first.landmarks.size(); ++i) {
    first.landmarks[i] = (first.landmarks[i] + second.landmarks[i]) / 2.0;
  }
  return first;
}

// What a look says of a face that its window took to lie at `crop`.
struct Reading {
  Detection face;   // with all of its tilt
  double movement;  // from `crop`; under 1 is steady

  Reading(const Detection& seen, const Placement& crop) : face(seen) {
    const Placement reported = fit_template(seen.landmarks);
    const Point change = reported.step / crop.step;
    const double shift = std::abs(crop.pixel_of(reported.at(kBoxCentre)) - kBoxCentre);
    turn_about_centroid(face.landmarks, (kTiltGain - 1) * std::clamp(std::arg(change), -0.25, 0.25));
    movement = std::max({std::abs(std::arg(change)) / kSteadyTilt,
                         std::abs(std::abs(change) - 1) / kSteadyZoom, shift / kSteadyShift});
  }
};

}  // namespace

Closeup::Closeup(const Detection& rough, bool thorough)
    : start_(fit_template(rough.landmarks)), crop_(start_), pivot_(rough.centre), thorough_(thorough) {
  start_.step = std::polar(std::max(std::abs(start_.step), rough.height / kBoxHeight), std::arg(start_.step));
}

Closeup Closeup::following(const Detection& last) {
  Closeup closeup(last, false);
  closeup.turning_ = false;
  closeup.following_ = true;
  closeup.face_ = last;
  return closeup;
}

// The second steady look is at the mirror image, whose errors are partly others.
View Closeup::view() const {
  View view{{}, kWindow, kWindow, View::kOnFace, steady_};
  const Placement crop = snapped(crop_);
  view.placement = Placement::pinning(view.middle(), crop.at(kBoxCentre), crop.step * kWindowStep);
  return view;
}

void Closeup::see(const Outputs& outputs) {
  if (turning_) {
    try_turn(nearest(outputs));
  } else if (following_) {
    follow(nearest(outputs));
  } else {
    settle(nearest(outputs));
  }
}

// The best detection that is this face, and not a neighbour or a part of it.
std::optional<Detection> Closeup::nearest(const Outputs& outputs) const {
  for (const Detection& found : decode(view(), outputs, kFaintScore)) {
    const double size = found.height / std::abs(crop_.step) / kBoxHeight;
    const double distance = std::abs(crop_.pixel_of(found.centre) - kBoxCentre);
    if (distance < 36 && size > 0.5 && size < 2) return found;
  }
  return std::nullopt;
}

bool Closeup::turns_left() const {
  const double best = face_ ? face_->score : 0;
  if (!thorough_ && best < kMinScore - 0.1) return false;
  // An upside-down face can pass for a fair upright one, so the opposite of a good turn is tried too.
  return turns_ < int(std::size(kTurns)) && best < (turns_ % 2 ? kUprightScore : kGoodScore);
}

void Closeup::try_turn(const std::optional<Detection>& seen) {
  const double merit = seen ? seen->score - (turns_ ? kTurnPenalty : 0) : 0;
  if (merit > best_merit_ && (turns_ == 0 || seen->score >= kMinTurnedScore - 0.05)) {
    best_merit_ = merit;
    best_crop_ = crop_;
    face_ = seen;
  }
  ++turns_;
  if (turns_left()) {
    crop_ = Placement::pinning(kBoxCentre, pivot_, start_.step * std::polar(1.0, kTurns[turns_] * kDegree));
    return;
  }
  turning_ = false;
  crop_ = best_crop_;
  const std::optional<Detection> best = face_;
  face_.reset();
  settle(best);
}

void Closeup::follow(const std::optional<Detection>& seen) {
  following_ = false;
  if (!seen || seen->score < kMinScore) return settle(seen);
  const Reading reading(*seen, crop_);
  if (!(reading.movement < kFollowedMovement)) return settle(seen);
  // The next window follows this answer, and would swing about with it. So size and tilt, which change
  // slowly, are averaged with the last frame's. The place is too, for a face that keeps still.
  if (reading.movement > kStillMovement) {
    const Point moved = centroid(reading.face.landmarks) - centroid(face_->landmarks);
    face_->centre += moved;
    for (Point& point : face_->landmarks) point += moved;
  }
  face_ = mean_of(*face_, reading.face);
  done_ = true;
}

void Closeup::settle(const std::optional<Detection>& seen) {
  if (seen) {
    const Reading reading(*seen, crop_);
    done_ = steady_;
    face_ = steady_ ? mean_of(*face_, reading.face) : reading.face;
    ++looks_;
    steady_ = looks_ >= kMaxLooks || reading.movement < 1;
    crop_ = fit_template(face_->landmarks);
  } else {
    done_ = true;
    face_.reset();
  }
  if (done_ && face_) {
    const bool turned = std::abs(std::arg(crop_.step / start_.step)) > 40 * kDegree;
    if (face_->score < (turned ? kMinTurnedScore : kMinScore)) face_.reset();
  }
}

}  // namespace privface

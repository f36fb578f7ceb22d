#include "capture/search.h"

#include <algorithm>
#include <cmath>

namespace privface {
namespace {

// YuNet sees faces of these widths, and its cost follows the pixels. So a photo is scanned at a few scales,
// coarsest first. At half size it shows every face that is large enough to match.
constexpr double kSmallestFace = 12, kLargestFace = 160;
constexpr double kFinestStep = 2;
constexpr double kFirstSide = 320, kSmallestFirstSide = 96, kZoom = 4;
// For a face that fills the photo: a thumbnail with room around it.
constexpr double kThumbnailSide = 64;
constexpr int kThumbnailMargin = 16;
// Beside a large face, the finest scan is the one in which that face is at most this wide, and the photo
// at least this long. It shows faces down to a twentieth of the large one, and an eightieth of the photo.
constexpr double kWidestInFinest = 480, kPhotoInFinest = 1000;

// While no face is sure.
constexpr std::pair<int, View::Light> kFallbacks[] = {
    {90, View::kStretched}, {270, View::kStretched}, {180, View::kStretched}, {0, View::kLifted}};

// A face that leans far gets only a faint score, which is followed up while there is nothing better.
constexpr double kCandidateScore = 0.5, kFaintScore = 0.25;
constexpr size_t kMaxCloseups = 4000;

bool holds(const Detection& face, const Detection& other) {
  return std::abs(face.centre - other.centre) < 0.4 * face.width && other.height < 1.6 * face.height;
}

bool alike(const Detection& a, const Detection& b) {
  return std::abs(a.centre - b.centre) < 0.15 * a.width && std::abs(a.height - b.height) < 0.2 * a.height;
}

}  // namespace

void keep_distinct(std::vector<Detection>& faces, const Detection& face) {
  const auto same = std::find_if(faces.begin(), faces.end(),
                                 [&](auto& known) { return holds(known, face) || holds(face, known); });
  if (same == faces.end()) {
    faces.push_back(face);
  } else if (face.score > same->score) {
    *same = face;
  }
}

Search::Search(int width, int height, Choice choice)
    : photo_{0, 0, double(width), double(height)},
      busy_(photo_),
      side_(std::max(width, height)),
      choice_(choice) {
  check_frame_size(width, height);
  first_step_ = std::max(side_ / kFirstSide, std::min(kFinestStep, side_ / kSmallestFirstSide));
  start_scan(0, View::kStretched);
}

Search Search::glance(int width, int height, Choice choice, int turn, const std::vector<Detection>& known) {
  Search search(width, height, choice);
  search.glance_ = true;
  search.faces_ = known;
  search.start_scan(turn, View::kStretched);
  if (!known.empty()) search.views_.resize(1);  // no thumbnail: a face that fills the frame would hide these
  return search;
}

double Search::allowed_reduction() const {
  // A close-up asks for the detail that the crop will have, so that both come from the same pixels.
  return std::abs(view().placement.step) / (closeup_ ? kWindowStep : 1);
}

void Search::render(const Frame& frame, int reduction, float* input) {
  privface::render(view(), frame, reduction, input);
  // The last view of the very first scan shows the whole photo.
  const bool overview = !closeup_ && tried_.size() == 1 && scan_.step == first_step_ && views_.size() == 1;
  if (overview && !glance_ && choice_ == Choice::kAll && first_step_ > kFinestStep)
    busy_ = busy_area(view(), input, photo_);
}

void Search::see(const Outputs& outputs) {
  if (closeup_) {
    closeup_->see(outputs);
    if (!closeup_->done()) return;
    if (closeup_->face()) keep_distinct(faces_, *closeup_->face());
    closeup_.reset();
  } else {
    const std::vector<Detection> found =
        decode(views_.back(), outputs, scan_.step == first_step_ ? kFaintScore : kCandidateScore);
    candidates_.insert(candidates_.end(), found.begin(), found.end());
    views_.pop_back();
    if (!views_.empty()) return;
    // Taken from the back: clear ones first, then larger ones, so that a face rules out its own parts.
    const auto order = [](const Detection& face) { return std::pair(int(face.score * 4), face.height); };
    std::stable_sort(candidates_.begin(), candidates_.end(),
                     [&](auto& a, auto& b) { return order(a) < order(b); });
  }
  if (!start_closeup() && !glance_ && !start_closer_scan()) start_turned_scan();
}

bool Search::start_closeup() {
  while (!candidates_.empty() && examined_.size() < kMaxCloseups) {
    const Detection candidate = candidates_.back();
    candidates_.pop_back();
    if (worth_a_look(candidate)) {
      examined_.push_back(candidate);
      closeup_.emplace(candidate, !sure_face());
      return true;
    }
  }
  return false;
}

bool Search::worth_a_look(const Detection& candidate) const {
  for (const Detection& face : faces_) {
    if (face.score < kSureScore && !glance_) continue;
    const bool outranked = choice_ != Choice::kAll && rank(candidate) > rank(face) + face.width / 4;
    if (outranked || candidate.score < kCandidateScore || holds(face, candidate)) return false;
  }
  return std::none_of(examined_.begin(), examined_.end(), [&](auto& old) { return alike(old, candidate); });
}

bool Search::start_closer_scan() {
  const Detection* sure = sure_face();
  if (sure && choice_ != Choice::kAll) return false;
  const double widest = sure ? sure->width : 0;
  double finest = kFinestStep;
  while (widest / finest > kWidestInFinest && side_ / (2 * finest) >= kPhotoInFinest) finest *= 2;
  if (scan_.step < 1.1 * finest) return false;
  scan_.step = scan_.step / finest > 1.5 * kZoom ? std::max(scan_.step / kZoom, 2 * finest) : finest;
  // Beside a face that was plain to see, another would at least have shown as a speck.
  views_ = scan_.views(widest > kSmallestFace * first_step_ ? busy_ : photo_);
  return true;
}

void Search::start_turned_scan() {
  if (const Detection* face = sure_face()) {
    // A camera on its side turns every face alike, and the scans so far may have seen only some.
    const double tilt = std::arg(fit_template(face->landmarks).step) / kDegree;
    const int turn = (45 * int(std::lround(tilt / 45)) + 360) % 360;
    if (std::find(tried_.begin(), tried_.end(), turn) == tried_.end()) start_scan(turn, View::kStretched);
  } else if (tried_.size() <= std::size(kFallbacks)) {
    const auto [turn, light] = kFallbacks[tried_.size() - 1];
    start_scan(turn, light);
  }
}

void Search::start_scan(int turn, View::Light light) {
  tried_.push_back(turn);
  scan_ = {first_step_, turn, light};
  views_ = scan_.views(photo_);
  if (side_ / first_step_ > kLargestFace || tried_.size() > 1) {
    views_.push_back(Scan{side_ / kThumbnailSide, turn, light, kThumbnailMargin}.views(photo_)[0]);
  }
}

// In pixels; the lowest is chosen.
double Search::rank(const Detection& face) const {
  const Point middle(photo_.width / 2, photo_.height / 2);
  if (choice_ == Choice::kAll) return face.centre.real();
  return choice_ == Choice::kCentral ? std::abs(face.centre - middle) : -std::sqrt(face.width * face.height);
}

// The widest of the faces that score well.
const Detection* Search::sure_face() const {
  const Detection* widest = nullptr;
  for (const Detection& face : faces_) {
    if (face.score >= kSureScore && (!widest || face.width > widest->width)) widest = &face;
  }
  return widest;
}

std::vector<Detection> Search::faces() const {
  std::vector<Detection> ranked = faces_;
  std::stable_sort(ranked.begin(), ranked.end(), [&](auto& a, auto& b) { return rank(a) < rank(b); });
  if (choice_ != Choice::kAll && !ranked.empty()) ranked.resize(1);
  return ranked;
}

}  // namespace privface

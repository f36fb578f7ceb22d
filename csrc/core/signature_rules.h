// What a device must check of plain signatures. Once they are pooled or locked, nobody else can.
#pragma once

#include <cstddef>
#include <vector>

namespace privface {

constexpr char kSaysTooLittleAdvice[] =
    "This signature says too little about anyone: it is like those of blurred, covered or faceless photos. "
    "Take a sharp photo of the whole face.";

class SignatureRules {
 public:
  // From a release's thresholds.json. `refusals` holds that table's rows, one after another, each of
  // `dimension` weights and a constant. `cosines` and `rates` are its `locked_scores` and `locked_rates`: how
  // often strangers reach each plain cosine. Version 1 has no refusals, and gives its `scores` and `rates`.
  SignatureRules(size_t dimension, std::vector<float> refusals, const std::vector<double>& cosines,
                 const std::vector<double>& rates);

  size_t dimension() const { return dimension_; }

  // Whether any row is above 0, or the vector is no unit vector.
  bool says_too_little(const float* vector) const;

  // Which of a visit's signatures, given best first, are pooled: the most that say enough and of which every
  // two are closer than strangers come. None, if all say too little.
  std::vector<size_t> frames_to_pool(const float* vectors, size_t count) const;

 private:
  size_t dimension_;
  std::vector<float> refusals_;
  double same_person_ = 1;  // a cosine
};

}  // namespace privface

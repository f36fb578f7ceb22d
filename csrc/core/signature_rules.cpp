#include "core/signature_rules.h"

#include <algorithm>
#include <cmath>

#include "core/envelope.h"
#include "core/error.h"

namespace privface {
namespace {

// A stranger must also have passed for the same picture from one frame to the next: see capture/follower.h.
constexpr double kStrangerRate = 1e-3;

double dot(const float* first, const float* second, size_t dimension) {
  double sum = 0;
  for (size_t i = 0; i < dimension; ++i) sum += double(first[i]) * second[i];
  return sum;
}

template <class T>
bool all_finite(const std::vector<T>& values) {
  return std::all_of(values.begin(), values.end(), [](T value) { return std::isfinite(value); });
}

}  // namespace

SignatureRules::SignatureRules(size_t dimension, std::vector<float> refusals,
                               const std::vector<double>& cosines, const std::vector<double>& rates)
    : dimension_(dimension), refusals_(std::move(refusals)) {
  const bool fits = dimension >= 1 && dimension <= kMaxDimension && refusals_.size() % (dimension + 1) == 0 &&
                    !rates.empty() && cosines.size() == rates.size();
  if (!fits || !all_finite(refusals_) || !all_finite(cosines) || !all_finite(rates)) {
    throw Error(Error::kFormat, "These thresholds are damaged. Export the release again.");
  }
  const auto rare =
      std::find_if(rates.begin(), rates.end(), [](double rate) { return rate <= kStrangerRate; });
  if (rare != rates.end()) same_person_ = cosines[rare - rates.begin()];
}

bool SignatureRules::says_too_little(const float* vector) const {
  if (!(std::abs(dot(vector, vector, dimension_) - 1) < 1e-3)) return true;
  for (size_t start = 0; start < refusals_.size(); start += dimension_ + 1) {
    const float* row = &refusals_[start];
    if (dot(row, vector, dimension_) + row[dimension_] > 0) return true;
  }
  return false;
}

std::vector<size_t> SignatureRules::frames_to_pool(const float* vectors, size_t count) const {
  const auto vector = [&](size_t frame) { return vectors + frame * dimension_; };
  std::vector<size_t> usable, largest;
  for (size_t frame = 0; frame < count; ++frame) {
    if (!says_too_little(vector(frame))) usable.push_back(frame);
  }
  for (const size_t first : usable) {
    std::vector<size_t> group = {first};
    for (const size_t frame : usable) {
      const auto agrees = [&](size_t member) {
        return member != frame && dot(vector(member), vector(frame), dimension_) >= same_person_;
      };
      if (std::all_of(group.begin(), group.end(), agrees)) group.push_back(frame);
    }
    if (group.size() > largest.size()) largest = group;
  }
  return largest;
}

}  // namespace privface

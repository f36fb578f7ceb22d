#include "core/mechanism.h"

#include <algorithm>

#include "core/bytes.h"

namespace privface {
namespace {

// libm's exp and log differ between platforms; these series do not.
double exp_of_minus(double x) {
  const double small = std::min(x, 64.0) / 256;
  double sum = 1;
  for (int n = 16; n > 0; --n) sum = 1 - sum * small / n;
  for (int i = 0; i < 8; ++i) sum *= sum;
  return sum;
}

double log_from_1_to_2(double x) {
  const double z = (x - 1) / (x + 1);
  double sum = 0;
  for (int n = 41; n > 0; n -= 2) sum = sum * z * z + 1.0 / n;
  return 2 * z * sum;
}

std::vector<uint16_t> read_kept(Reader in, uint32_t count) {
  std::vector<uint16_t> kept;
  for (uint32_t i = 0, next = 0; i < count; ++i) {
    const auto index = in.read<uint32_t>();
    in.require(index >= next && index < coefficient_count(Layout::kCompact),
               "the kept coefficients must be ascending indices below 37,044");
    next = index + 1;
    kept.push_back(uint16_t(index));
  }
  return kept;
}

// Also sets the view's heights.
std::vector<Run> plan_runs(const std::vector<uint16_t>& kept, MechanismView& view) {
  for (const uint16_t index : kept) {
    const Position at(index);
    uint8_t& height = view.heights[at.row][at.column];
    height = std::max(height, uint8_t(at.u + 1));
  }
  int first_line[kBlocks][kColumns], lines = 0;
  for (int row = 0; row < kBlocks; ++row) {
    for (int column = 0; column < kColumns; ++column) {
      first_line[row][column] = lines;
      lines += view.heights[row][column];
    }
  }
  std::vector<Run> runs;
  for (size_t i = 0; i < kept.size(); ++i) {
    const Position at(kept[i]);
    if (i > 0 && at.block > 0 && kept[i] == kept[i - 1] + 1) continue;
    runs.push_back({uint16_t((first_line[at.row][at.column] + at.u) * kLine + at.block), uint16_t(i)});
  }
  return runs;
}

}  // namespace

Sampler make_sampler(double step_epsilon) {
  const double rate = std::min(step_epsilon, 64.0) - kRateMargin;  // by 64 the noise is always zero
  return {float(log_from_1_to_2(2) / rate), float(log_from_1_to_2(2 / (1 + exp_of_minus(rate))) / rate)};
}

Mechanism::Mechanism(std::string_view profile) {
  Reader in(profile, "profile");
  in.require(in.take(8) == "PFPROFIL", "it does not start like one");
  in.require(in.read<uint32_t>() == 1, "its format is newer than this library; upgrade pyprivface");
  view_.layout = Layout(in.read<uint32_t>());
  const bool compact = view_.layout == Layout::kCompact;
  in.require(compact || view_.layout == Layout::kDctdp, "its layout is unknown");
  const auto count = in.read<uint64_t>();
  in.require(compact ? count > 0 && count <= coefficient_count(view_.layout)
                     : count == coefficient_count(view_.layout),
             "its number of coefficients does not fit its layout");
  view_.count = uint32_t(count);
  epsilon_total_ = in.read<double>();

  if (compact) kept_ = read_kept(Reader(in.take(4 * count), "profile"), view_.count);
  runs_ = plan_runs(kept_, view_);
  Reader lows(in.take(4 * count), "profile"), highs(in.take(4 * count), "profile");
  const std::string_view spans = in.take(count);
  section_size_ = profile.size() - in.left();

  // Start on a cache line: a vector load that straddles two costs double.
  parameters_.resize(2 * whole_groups(count) + 16);
  float* gain = parameters_.data() + -reinterpret_cast<uintptr_t>(parameters_.data()) % 64 / sizeof(float);
  float* offset = gain + whole_groups(count);
  uint64_t steps = 0;
  for (size_t i = 0; i < count; ++i) {
    const double low = lows.read<float>(), high = highs.read<float>();
    const auto span = uint8_t(spans[i]);
    in.require(-kMaxBound <= low && low <= high && high <= kMaxBound,
               "each range must run upwards, within -4096 to 4096");
    if (span == 0) continue;
    in.require(span <= kMaxSpan && high - low >= kMinRange,
               "a span must be at most 224, and 0 for an empty range");
    gain[i] = bits_as<float>((bits_as<uint32_t>(float(span / (high - low))) & ~0xffu) | span);
    offset[i] = float((span + 1) / 2.0 - (low + high) / 2 * gain[i]);
    steps += span;
    view_.sent[i / kPixels] = true;
  }
  in.require(steps > 0, "no coefficient has a share of the budget");
  in.require(epsilon_total_ >= kMinRate * double(steps) && epsilon_total_ < 1e300,
             "epsilon_total must be finite and at least 1/256 for each grid step");
  view_.sampler = make_sampler(epsilon_total_ / double(steps));
  view_.gain = gain;
  view_.offset = offset;
  view_.kept = kept_.data();
  view_.runs = runs_.data();
  view_.run_count = uint32_t(runs_.size());
}

}  // namespace privface

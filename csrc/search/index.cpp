#include "search/index.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "cpu/parallel.h"

namespace privface::search {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLongest = 1.001f;          // a unit vector, after rounding
constexpr size_t kWorkPerThread = 8 << 20;  // multiplications; about 0.2 ms

using Four = float __attribute__((vector_size(16)));

size_t divide_up(size_t value, size_t by) { return (value + by - 1) / by; }

// The order of the sum is fixed, so a score is the same on every target and in every batch.
float dot(const float* a, const float* b, size_t size) {
  Four sums[4] = {}, x, y;
  size_t i = 0;
  while (i + 16 <= size) {
    for (Four& sum : sums) {
      std::memcpy(&x, a + i, sizeof x);
      std::memcpy(&y, b + i, sizeof y);
      sum += x * y;
      i += 4;
    }
  }
  x = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  float total = (x[0] + x[1]) + (x[2] + x[3]);
  for (; i < size; ++i) total += a[i] * b[i];
  return total;
}

// Puts vectors on a grid of -limit..limit steps.
struct Rounder {
  explicit Rounder(size_t size) : values(divide_up(size, kStep) * kStep), residue(size) {}

  void round(const float* vector, int limit) {
    const size_t size = residue.size();
    if (!(dot(vector, vector, size) <= kLongest * kLongest))
      throw std::invalid_argument("a vector is longer than 1");
    int32_t top = 0, bits;  // magnitudes order as their bits do, and integer maxima vectorise
    for (size_t i = 0; i < size; ++i) {
      std::memcpy(&bits, vector + i, sizeof bits);
      top = std::max(top, bits & 0x7fffffff);
    }
    float largest;
    std::memcpy(&largest, &top, sizeof top);
    const float step = std::max(largest, 1e-6f) / limit, inverse = 1 / step;
    int8_t* __restrict grid = values.data();
    float* __restrict lost = residue.data();
    for (size_t i = 0; i < size; ++i) {
      const int nearest = static_cast<int>(vector[i] * inverse + 128.5f) - 128;
      grid[i] = static_cast<int8_t>(nearest);
      lost[i] = vector[i] - nearest * step;
    }
    scale = step;
    error = std::sqrt(dot(lost, lost, size));
  }

  std::vector<int8_t> values;
  std::vector<float> residue;
  float scale = 0, error = 0;
};

// Ties go to the earlier row, whichever thread finds it.
bool better(const Hit& a, const Hit& b) {
  return a.score != b.score ? a.score > b.score : a.block != b.block ? a.block < b.block : a.row < b.row;
}

// `top` holds k hits of different people, best first.
void offer(Hit* top, size_t k, const Hit& hit) {
  if (!better(hit, top[k - 1])) return;
  Hit* place =
      std::find_if(top, top + k - 1, [&](const Hit& h) { return h.row < 0 || h.owner == hit.owner; });
  if (!better(hit, *place)) return;
  for (; place > top && better(hit, place[-1]); --place) *place = place[-1];
  *place = hit;
}

struct Worker {
  const float* queries;
  const float* slacks;
  size_t k;
  std::vector<Probe> probes;
  std::vector<Hit> hits;
  const Block* block = nullptr;
  int32_t number = 0;

  static void visit(void* context, size_t query, size_t row) {
    Worker& self = *static_cast<Worker*>(context);
    const Block& block = *self.block;
    const size_t size = block.dimension;
    const float score =
        dot(self.queries + query * size, block.vectors + row * size, size) - block.offsets[row];
    Hit* top = &self.hits[query * self.k];
    offer(top, self.k, {score, self.number, static_cast<int32_t>(row), block.owners[row]});
    self.probes[query].floor = top[self.k - 1].score - self.slacks[query];
  }
};

Scan* active_scan() {
#define PRIVFACE_SCAN_OF(target) target::scan,
  Scan* const scans[] = {PRIVFACE_EACH_TARGET(PRIVFACE_SCAN_OF)};
  Scan* const scan = scans[active_target()];
#if defined(__x86_64__)
  if (scan == avx512::scan && !__builtin_cpu_supports("avx512vnni")) return avx2::scan;
#endif
  return scan;
}

}  // namespace

Block::Block(const float* vectors, const float* offsets, const int64_t* owners, size_t rows, size_t dimension)
    : vectors(vectors),
      offsets(offsets),
      owners(owners),
      rows(rows),
      dimension(dimension),
      steps_(divide_up(rows, kPanel) * divide_up(dimension, kStep)),
      scales_(divide_up(rows, kPanel) * kPanel),
      biases_(scales_.size(), std::numeric_limits<float>::quiet_NaN()) {
  const size_t steps = divide_up(dimension, kStep);
  Rounder rounder(dimension);
  for (size_t row = 0; row < rows; ++row) {
    rounder.round(vectors + row * dimension, kRowLimit);
    const int8_t* values = rounder.values.data();
    Step* panel = &steps_[row / kPanel * steps];
    for (size_t step = 0; step < steps; ++step) {
      uint32_t four;
      std::memcpy(&four, values + step * kStep, kStep);
      four ^= 0x01010101u * kRowZero;
      std::memcpy(panel[step].values[row % kPanel], &four, kStep);
    }
    scales_[row] = rounder.scale;
    biases_[row] = kLongest * rounder.error - offsets[row];
  }
}

Codes Block::codes() const {
  return {reinterpret_cast<const uint8_t*>(steps_.data()), scales_.data(), biases_.data(),
          divide_up(rows, kPanel), divide_up(dimension, kStep)};
}

std::vector<Hit> best(const std::vector<const Block*>& blocks, const float* queries, size_t count,
                      size_t dimension, size_t k, size_t threads) {
  const float longest_rounded = kLongest * (1 + std::sqrt(static_cast<float>(dimension)) / (2 * kRowLimit));
  const float float_error = 1e-5f + dimension * 1e-7f;
  Rounder rounder(dimension);
  std::vector<int8_t> values(count * rounder.values.size());
  std::vector<float> slacks(count);
  std::vector<Probe> probes(count);
  for (size_t query = 0; query < count; ++query) {
    rounder.round(queries + query * dimension, kQueryLimit);
    int8_t* own = &values[query * rounder.values.size()];
    int32_t sum = 0;
    for (size_t i = 0; i < dimension; ++i) sum += own[i] = rounder.values[i];
    probes[query] = {own, -kRowZero * sum, rounder.scale, -kInfinity};
    slacks[query] = rounder.error * longest_rounded + float_error;
  }

  size_t work = 0;
  for (const Block* block : blocks) work += block->rows * dimension * count;
  threads = std::max<size_t>(1, std::min({threads, blocks.size(), work / kWorkPerThread}));
  const Hit nobody{-kInfinity, -1, -1, 0};
  std::vector<Worker> workers(threads,
                              {queries, slacks.data(), k, probes, std::vector<Hit>(count * k, nobody)});
  Scan* const scan = active_scan();
  parallel_for(blocks.size(), threads, [&](size_t number, size_t index) {
    Worker& worker = workers[index];
    worker.block = blocks[number];
    worker.number = static_cast<int32_t>(number);
    scan(worker.block->codes(), worker.probes.data(), count, Worker::visit, &worker);
  });

  std::vector<Hit> hits = std::move(workers[0].hits);
  for (size_t index = 1; index < threads; ++index)
    for (size_t i = 0; i < count * k; ++i) offer(&hits[i / k * k], k, workers[index].hits[i]);
  return hits;
}

void largest_dots(const float* vectors, size_t count, const float* means, size_t size, size_t dimension,
                  float* out) {
#define PRIVFACE_NEAREST_OF(target) target::nearest,
  Nearest* const nearest[] = {PRIVFACE_EACH_TARGET(PRIVFACE_NEAREST_OF)};
  const size_t width = divide_up(size, kColumns) * kColumns;
  std::vector<float> columns(dimension * width);
  for (size_t column = 0; column < width; ++column)  // padded with repeats
    for (size_t i = 0; i < dimension; ++i) columns[i * width + column] = means[column % size * dimension + i];
  nearest[active_target()](vectors, count, dimension, columns.data(), width, out);
}

}  // namespace privface::search

// Exact search for the people with the highest score = dot(query, vector) - offset.
//
// With q = q' + e and p = p' + f, where q' and p' lie on 8-bit grids,
//   dot(q, p) = dot(q', p') + dot(e, p') + dot(q, f) <= dot(q', p') + |e| |p'| + |q| |f|.
// No vector is longer than 1. Only rows whose bound reaches the best so far are scored in float32.
#pragma once

#include <vector>

#include "search/scan.h"

namespace privface::search {

// The rows of one chunk. It borrows the arrays, which must outlive it and never change.
struct Block {
  Block(const float* vectors, const float* offsets, const int64_t* owners, size_t rows, size_t dimension);
  Codes codes() const;

  const float* vectors;   // (rows, dimension)
  const float* offsets;   // (rows)
  const int64_t* owners;  // (rows): equal for rows of one person
  size_t rows, dimension;

 private:
  struct alignas(64) Step {
    uint8_t values[kPanel][kStep];
  };
  std::vector<Step> steps_;
  std::vector<float> scales_, biases_;
};

struct Hit {
  float score;
  int32_t block, row;  // -1 where there are fewer than k people
  int64_t owner;
};

// (count, k): for each query the best row of each of the k best people, best first.
std::vector<Hit> best(const std::vector<const Block*>& blocks, const float* queries, size_t count,
                      size_t dimension, size_t k, size_t threads);

// Each vector's largest dot product with any of a few `means`. Unlike a BLAS, it starts no threads, whose
// waiting would cost more than the work.
void largest_dots(const float* vectors, size_t count, const float* means, size_t size, size_t dimension,
                  float* out);

}  // namespace privface::search

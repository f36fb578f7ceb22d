#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "search/index.h"

namespace py = pybind11;
using namespace py::literals;

namespace privface::search {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

Block make_block(const Array<float>& vectors, const Array<float>& offsets, const Array<int64_t>& owners) {
  if (vectors.ndim() != 2 || offsets.size() != vectors.shape(0) || owners.size() != vectors.shape(0))
    throw py::value_error("a block takes vectors (N, d), offsets (N,) and owners (N,)");
  py::gil_scoped_release unlocked;
  return Block(vectors.data(), offsets.data(), owners.data(), vectors.shape(0), vectors.shape(1));
}

// Converted once for each state of a gallery, rather than for each search.
struct Blocks {
  py::tuple owned;
  std::vector<const Block*> blocks;
};

py::tuple search(const Blocks& self, const Array<float>& queries, size_t k, size_t threads) {
  if (queries.ndim() != 2 || queries.shape(1) < 1 || k < 1)
    throw py::value_error("a search takes queries (N, d) and k >= 1");
  const size_t count = queries.shape(0), dimension = queries.shape(1);
  for (const Block* block : self.blocks)
    if (!block || block->dimension != dimension)
      throw py::value_error("queries and vectors differ in dimension");
  std::vector<Hit> hits;
  {
    py::gil_scoped_release unlocked;
    hits = best(self.blocks, queries.data(), count, dimension, k, threads);
  }
  Array<float> scores({count, k});
  Array<int32_t> blocks({count, k}), rows({count, k});
  for (size_t i = 0; i < hits.size(); ++i) {
    scores.mutable_data()[i] = hits[i].score;
    blocks.mutable_data()[i] = hits[i].block;
    rows.mutable_data()[i] = hits[i].row;
  }
  return py::make_tuple(scores, blocks, rows);
}

Array<float> largest_dots_array(const Array<float>& vectors, const Array<float>& means) {
  if (vectors.ndim() != 2 || means.ndim() != 2 || !means.size() || vectors.shape(1) != means.shape(1))
    throw py::value_error("largest_dots takes vectors (N, d) and means (K, d)");
  Array<float> dots(vectors.shape(0));
  float* out = dots.mutable_data();
  {
    py::gil_scoped_release unlocked;
    largest_dots(vectors.data(), vectors.shape(0), means.data(), means.shape(0), means.shape(1), out);
  }
  return dots;
}

}  // namespace
}  // namespace privface::search

void bind_search(py::module_& module) {
  using namespace privface::search;
  module.def("largest_dots", largest_dots_array, "vectors"_a, "means"_a);
  // noconvert: a block borrows the caller's arrays, so they must not be temporary copies.
  py::class_<Block>(module, "SearchBlock")
      .def(py::init(&make_block), "vectors"_a.noconvert(), "offsets"_a.noconvert(), "owners"_a.noconvert(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>());
  py::class_<Blocks>(module, "SearchBlocks")
      .def(py::init(
          [](const py::tuple& blocks) { return Blocks{blocks, blocks.cast<std::vector<const Block*>>()}; }))
      .def("search", &search, "queries"_a, "k"_a, "threads"_a);
}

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

Block make_block(const Array<float>& points, const Array<float>& offsets, const Array<int64_t>& owners) {
  if (points.ndim() != 2 || offsets.size() != points.shape(0) || owners.size() != points.shape(0))
    throw py::value_error("a block takes points (N, d), offsets (N,) and owners (N,)");
  py::gil_scoped_release unlocked;
  return Block(points.data(), offsets.data(), owners.data(), points.shape(0), points.shape(1));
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
      throw py::value_error("queries and points differ in dimension");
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

}  // namespace
}  // namespace privface::search

void bind_search(py::module_& module) {
  using namespace privface::search;
  // noconvert: a block borrows the caller's arrays, so they must not be temporary copies.
  py::class_<Block>(module, "SearchBlock")
      .def(py::init(&make_block), "points"_a.noconvert(), "offsets"_a.noconvert(), "owners"_a.noconvert(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>());
  py::class_<Blocks>(module, "SearchBlocks")
      .def(py::init(
          [](const py::tuple& blocks) { return Blocks{blocks, blocks.cast<std::vector<const Block*>>()}; }))
      .def("search", &search, "queries"_a, "k"_a, "threads"_a);
}

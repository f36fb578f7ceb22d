// How the compact kernel finds a profile's coefficients.
#pragma once

#include <algorithm>
#include <vector>

#include "core/mechanism.h"

namespace privface::cuda {

constexpr int kSlice = 4096;  // packet values that one thread block holds in shared memory
constexpr int kTiles = 3 * kBlocks * kBlocks;

// One plane of one 8x8 block.
struct alignas(16) Tile {
  uint64_t kept;        // bit 8 v + u
  uint16_t first_byte;  // in the crop
  uint16_t first_slot;  // its kept coefficients take the slots from here on, in the order of their bits
  uint16_t plane;
};

struct Plan {
  uint32_t slices;
  std::vector<Tile> tiles;      // kTiles for each slice, those with nothing kept last
  std::vector<uint16_t> slots;  // for each packet value, padded to whole groups
};

inline Plan make_plan(const MechanismView& view) {
  const uint32_t slices = (view.count + kSlice - 1) / kSlice;
  Plan plan{slices, std::vector<Tile>(slices * kTiles), std::vector<uint16_t>(whole_groups(view.count))};
  const auto each_pick = [&](const auto& visit) {
    for (uint32_t target = 0; target < view.count; ++target) {
      const Position at(view.kept[target]);
      const int plane = at.column / 8, v = at.column % 8;
      Tile& tile = plan.tiles[target / kSlice * kTiles + (plane * kBlocks + at.row) * kBlocks + at.block];
      tile.first_byte = uint16_t(24 * (at.row * kSide + at.block));
      tile.plane = uint16_t(plane);
      visit(tile, uint64_t(1) << (8 * v + at.u), int(target));
    }
  };
  each_pick([](Tile& tile, uint64_t bit, int) { tile.kept |= bit; });
  for (size_t t = 1; t < plan.tiles.size(); ++t) {
    const Tile& before = plan.tiles[t - 1];
    if (t % kTiles)
      plan.tiles[t].first_slot = uint16_t(before.first_slot + __builtin_popcountll(before.kept));
  }
  each_pick([&](Tile& tile, uint64_t bit, int target) {
    plan.slots[target] = uint16_t(tile.first_slot + __builtin_popcountll(tile.kept & (bit - 1)));
  });
  for (auto slice = plan.tiles.begin(); slice != plan.tiles.end(); slice += kTiles) {
    std::stable_partition(slice, slice + kTiles, [](const Tile& tile) { return tile.kept != 0; });
  }
  return plan;
}

}  // namespace privface::cuda

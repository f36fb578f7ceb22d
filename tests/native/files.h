#pragma once

#include <cstdio>
#include <fstream>
#include <sstream>

#include "core/mechanism.h"

inline std::string read_file(const char* path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

template <class T>
void write_out(const std::vector<T>& items) {
  if (fwrite(items.data(), sizeof(T), items.size(), stdout) != items.size()) exit(2);
}

// From the paths of a profile, a noise key and raw crops.
struct Inputs {
  explicit Inputs(char** paths) : mechanism(read_file(paths[0])) {
    memcpy(&key, read_file(paths[1]).data(), sizeof key);
    const std::string bytes = read_file(paths[2]);
    crops.assign(bytes.begin(), bytes.end());
    faces = crops.size() / privface::kCropBytes;
  }
  privface::Mechanism mechanism;
  privface::NoiseKey key;
  std::vector<uint8_t> crops;
  size_t faces;
};

// run_lock FILE: FILE holds a personal key and then a float32 vector. Writes the locked vector, then the
// signing seed, to standard output. Like run_kernel, it serves under qemu and valgrind.
#include "core/lock.h"
#include "files.h"
#include "secrets.h"

using namespace privface;

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const std::string input = read_file(argv[1]);
  std::vector<float> vector((input.size() - kPersonalKeyBytes) / sizeof(float));
  std::vector<uint8_t> key(input.begin(), input.begin() + kPersonalKeyBytes), seed(kSigningSeedBytes);
  std::memcpy(vector.data(), input.data() + kPersonalKeyBytes, sizeof(float) * vector.size());
  VALGRIND_MAKE_MEM_UNDEFINED(key.data(), key.size());
  VALGRIND_MAKE_MEM_UNDEFINED(vector.data(), sizeof(float) * vector.size());

  lock(key.data(), vector.data(), vector.size());
  signing_seed(key.data(), seed.data());

  VALGRIND_MAKE_MEM_DEFINED(vector.data(), sizeof(float) * vector.size());
  VALGRIND_MAKE_MEM_DEFINED(seed.data(), seed.size());
  write_out(vector);
  write_out(seed);
}

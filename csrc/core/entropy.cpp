#include "core/entropy.h"

#include <sys/random.h>
#include <unistd.h>

#include <cerrno>

#include "core/error.h"

namespace privface {

FreshKey::FreshKey() {
  if (getentropy(words, sizeof words) != 0) {
    throw Error(Error::kEntropy, std::string("The operating system gave no entropy (") + strerror(errno) +
                                     "), so nothing was protected. Allow the getrandom system call.");
  }
}

FreshKey::~FreshKey() {
  for (volatile uint32_t& word : words) word = 0;
}

}  // namespace privface

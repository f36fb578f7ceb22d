// Instruction sets. Each *_target.cpp is compiled once for each, inside the namespace PRIVFACE_TARGET.
#pragma once

// PRIVFACE_EACH_TARGET(X) expands X(name) for each target that is built, slowest first.
#if defined(__x86_64__)
#define PRIVFACE_EACH_TARGET(X) X(baseline) X(avx2) X(avx512)
#elif defined(__aarch64__)
#define PRIVFACE_EACH_TARGET(X) X(neon)
#else
#define PRIVFACE_EACH_TARGET(X) X(baseline)
#endif

namespace privface {

// Targets are numbered in that order.
int target_count();
const char* target_name(int target);
bool target_runs(int target);  // on this processor

int active_target();  // the fastest that runs, unless one was forced
void force_target(const char* name);

}  // namespace privface

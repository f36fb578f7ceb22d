// Instruction sets. Each *_target.cpp is compiled once for each, inside the namespace PRIVFACE_TARGET.
#pragma once

// The one list of them, slowest first. setup.py and CMakeLists.txt read these lines, so keep each whole.
// A target is compiled with -m before each quoted word, and runs where the processor has what it NEEDS.
// clang-format off
#define PRIVFACE_TARGETS_x86_64(X) X(baseline) X(avx2) X(avx512)
#define PRIVFACE_TARGETS_aarch64(X) X(neon)
#define PRIVFACE_TARGETS_other(X) X(baseline)

#define PRIVFACE_FLAGS_baseline(NEEDS, TUNE)
#define PRIVFACE_FLAGS_neon(NEEDS, TUNE)
#define PRIVFACE_FLAGS_avx2(NEEDS, TUNE) NEEDS("avx2")
#define PRIVFACE_FLAGS_avx512(NEEDS, TUNE) NEEDS("avx512f") NEEDS("avx512bw") NEEDS("avx512dq") NEEDS("avx512vl") TUNE("prefer-vector-width=512")
// clang-format on

// PRIVFACE_EACH_TARGET(X) expands X(name) for each target that is built.
#if defined(__x86_64__)
#define PRIVFACE_EACH_TARGET PRIVFACE_TARGETS_x86_64
#elif defined(__aarch64__)
#define PRIVFACE_EACH_TARGET PRIVFACE_TARGETS_aarch64
#else
#define PRIVFACE_EACH_TARGET PRIVFACE_TARGETS_other
#endif

namespace privface {

// Targets are numbered in that order.
int target_count();
const char* target_name(int target);
bool target_runs(int target);  // on this processor

int active_target();  // the fastest that runs, unless one was forced
void force_target(const char* name);

}  // namespace privface

# The programs that the tests in this folder build and run.
add_executable(run_kernel run_kernel.cpp)
target_link_libraries(run_kernel PRIVATE privface_core)
add_executable(run_lock run_lock.cpp)
target_link_libraries(run_lock PRIVATE privface_core)

if(PRIVFACE_FUZZ)
  add_executable(fuzz fuzz.cpp ${PROJECT_SOURCE_DIR}/csrc/capi/privface.cpp)
  target_link_libraries(fuzz PRIVATE privface_core sodium -fsanitize=fuzzer)
endif()

cmake_minimum_required(VERSION 3.18)
project(clients LANGUAGES C)

find_package(privface 0.1 REQUIRED)

add_executable(client client.c files.c)
target_link_libraries(client PRIVATE privface::privface)

# Only a library that was built with PRIVFACE_ONNXRUNTIME has this header.
include(CheckIncludeFile)
set(CMAKE_REQUIRED_LIBRARIES privface::privface)
check_include_file(privface_capture.h HAVE_CAPTURE)
if(HAVE_CAPTURE)
  add_executable(seal_face seal_face.c files.c)
  target_link_libraries(seal_face PRIVATE privface::privface)
endif()

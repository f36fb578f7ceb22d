cmake_minimum_required(VERSION 3.18)
project(client LANGUAGES C)

find_package(privface 0.1 REQUIRED)
add_executable(client client.c)
target_link_libraries(client PRIVATE privface::privface)

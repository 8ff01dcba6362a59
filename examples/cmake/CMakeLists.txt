# cmake -S . -B build -DCMAKE_PREFIX_PATH=/path/to/the/unpacked/release
cmake_minimum_required(VERSION 3.16)
project(gram CXX)
find_package(tilewise 0.1 REQUIRED)
add_executable(gram gram.cc)
target_link_libraries(gram PRIVATE tilewise::tilewise)

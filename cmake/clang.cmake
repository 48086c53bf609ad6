# A toolchain. Under the sanitizers, clang takes less than half the time of g++.
find_program(CMAKE_CXX_COMPILER NAMES clang++-22 clang++-19 clang++ REQUIRED)

cmake_minimum_required(VERSION 3.22)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(nnsl VERSION ${version} LANGUAGES CXX)

option(NNSL_PYTHON "Build the Python module, and install as the package nnsl_native" OFF)
option(NNSL_WERROR "Treat warnings as errors" OFF)
set(NNSL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(NNSL_BENCHMARKS "Build nnsl-binder-benchmark, which compares two AIDL drivers" OFF)
option(NNSL_FUZZ "Build the libFuzzer targets; needs Clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${NNSL_WERROR}>:-Werror>)

# The build tree has the layout of an installation, so binaries find each other in both.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NNSL_PYTHON)
  set(NNSL_PREFIX nnsl_native)
else()
  set(NNSL_PREFIX .)
endif()

find_package(Threads REQUIRED)

# The kernels are chosen by this variable. Yocto's toolchain file puts the name of its tuning there,
# such as armv8a or cortexa53-crypto, and others leave it empty. So the compiler is asked.
include(CheckCXXSourceCompiles)
if(CMAKE_CROSSCOMPILING AND NOT ANDROID)
  foreach(processor aarch64 x86_64)
    check_cxx_source_compiles("int main() { return __${processor}__; }" NNSL_TARGET_IS_${processor})
    if(NNSL_TARGET_IS_${processor})
      set(CMAKE_SYSTEM_PROCESSOR ${processor})
    endif()
  endforeach()
endif()

if(NNSL_SANITIZE)
  add_compile_options(-fsanitize=${NNSL_SANITIZE} -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=${NNSL_SANITIZE})
endif()

if(NNSL_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# What is pushed to a board holds its own C++ runtime, since a board may have any or none.
add_library(nnsl_static_runtime INTERFACE)
if(NOT NNSL_SANITIZE)
  target_link_options(nnsl_static_runtime INTERFACE LINKER:--gc-sections LINKER:--no-undefined)
  # A Yocto SDK has no static runtime unless it was asked for. Its image has the shared one.
  include(CheckLinkerFlag)
  check_linker_flag(CXX "-static-libstdc++;-static-libgcc" NNSL_HAS_STATIC_RUNTIME)
  if(ANDROID OR NNSL_HAS_STATIC_RUNTIME)
    target_link_options(nnsl_static_runtime INTERFACE -static-libstdc++ -static-libgcc)
  endif()
endif()

if(ANDROID)
  # A board with 16 KB pages loads nothing that is aligned to less.
  add_link_options(LINKER:-z,max-page-size=16384)
endif()

add_subdirectory(sl)
add_subdirectory(service)
add_subdirectory(conformance)
add_subdirectory(probe)
add_subdirectory(delegate)
if(NNSL_SANITIZE)
  add_subdirectory(checks)
endif()
if(NNSL_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

if(NNSL_PYTHON)
  # For `nnsl build`, `nnsl patches` and `nnsl sdk install`, which work without a checkout.
  install(FILES CMakeLists.txt pyproject.toml DESTINATION ${NNSL_PREFIX}/source)
  install(DIRECTORY conformance delegate patches probe service sl DESTINATION ${NNSL_PREFIX}/source
          PATTERN cases EXCLUDE PATTERN python EXCLUDE PATTERN __pycache__ EXCLUDE)
endif()

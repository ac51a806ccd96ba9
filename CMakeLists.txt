# The engine as the static library heddle::heddle. Under Emscripten this also builds the
# WebAssembly binaries, and natively the tests. docs/building.md lists the options.

cmake_minimum_required(VERSION 3.25)
project(heddle VERSION 0.2.0 LANGUAGES CXX)

option(HEDDLE_TESTS "Build the Catch2 tests (native builds only)" OFF)
option(HEDDLE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(HEDDLE_LTO "Optimise at link time, which makes the binaries smaller (Emscripten only)" OFF)
option(HEDDLE_EMIT_TSD "Write Embind's TypeScript declarations beside each binary" OFF)
option(HEDDLE_UNITY "Compile each folder as one translation unit, which is quicker" ON)
option(HEDDLE_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug or Release" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/dependencies.cmake)
include(cmake/compiling.cmake)

# What the engine and everything that uses it are compiled and linked with.
add_library(heddle_interface INTERFACE)
target_compile_features(heddle_interface INTERFACE cxx_std_20)
target_include_directories(heddle_interface INTERFACE src)
target_link_libraries(heddle_interface INTERFACE heddle_dependencies)
if(EMSCRIPTEN)
  target_compile_options(heddle_interface INTERFACE -msimd128 -fwasm-exceptions)
  target_link_options(heddle_interface INTERFACE -fwasm-exceptions)
  # This form of libc++'s std::function needs one function for each lambda, not a class with seven.
  target_compile_definitions(heddle_interface INTERFACE _LIBCPP_ABI_OPTIMIZED_FUNCTION)
  # Workers run nothing but the pool and tiles, so the same objects and system libraries serve with
  # and without threads. Link-time optimisation would spread the feature to all that it merges.
  set_source_files_properties(src/cpu/threads/thread_pool.cpp PROPERTIES
    COMPILE_OPTIONS "-matomics;-fno-lto" SKIP_UNITY_BUILD_INCLUSION ON)
else()
  target_link_options(heddle_interface INTERFACE -pthread)
endif()
if(HEDDLE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(heddle_interface INTERFACE ${sanitizers} -fno-omit-frame-pointer)
  target_link_options(heddle_interface INTERFACE ${sanitizers})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE cpu_sources CONFIGURE_DEPENDS src/cpu/*.cpp)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/cpu/micro/*.cpp)
# These parts of the CPU backend run while a graph is compiled or bound, or serve rare operators.
list(FILTER cpu_sources EXCLUDE REGEX
  "/src/cpu/(lower/.*|ml/.*|backend|kernel_list|conv/(geometry|conv_kernel)|ops/(resize_taps|sequences|strings|tf_idf|determinant))\\.cpp$")
list(REMOVE_ITEM core_sources ${cpu_sources} "")
list(REMOVE_ITEM cpu_sources ${kernel_sources} "")

# Time goes into the microkernels, and bytes into the rest. Microkernels are optimised even in a
# debug build, where each SIMD operation would otherwise be a call.
heddle_add_objects(heddle_core RELEASE -Oz LTO UNITE SOURCES ${core_sources})
heddle_add_objects(heddle_cpu RELEASE -Os LTO UNITE SOURCES ${cpu_sources})
heddle_add_objects(heddle_kernels RELEASE -O3 DEBUG -O1 SOURCES ${kernel_sources})

# The library heddle::<alias>: the shared objects and one build of the microkernels.
function(heddle_add_library name alias kernels)
  add_library(${name} STATIC
    $<TARGET_OBJECTS:heddle_core> $<TARGET_OBJECTS:heddle_cpu> $<TARGET_OBJECTS:${kernels}>)
  target_link_libraries(${name} PUBLIC heddle_interface)
  add_library(heddle::${alias} ALIAS ${name})
endfunction()

heddle_add_library(heddle heddle heddle_kernels)

if(EMSCRIPTEN)
  # One unknown opcode invalidates a whole module, so relaxed SIMD needs a binary of its own.
  heddle_add_objects(heddle_kernels_relaxed RELEASE -O3 DEBUG -O1 SOURCES ${kernel_sources})
  target_compile_options(heddle_kernels_relaxed PRIVATE -mrelaxed-simd)
  heddle_add_library(heddle_relaxed relaxed heddle_kernels_relaxed)
  if(PROJECT_IS_TOP_LEVEL)
    add_subdirectory(bindings/embind)
  endif()
elseif(HEDDLE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  if(HEDDLE_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    add_subdirectory(tests/fuzz)
  endif()
endif()

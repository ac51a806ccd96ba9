# Every source file under this folder goes into one Catch2 program, heddle_tests.

find_package(Catch2 3 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
heddle_add_objects(heddle_test_cases UNITE SOURCES ${sources})
target_include_directories(heddle_test_cases PRIVATE .)
target_link_libraries(heddle_test_cases PRIVATE Catch2::Catch2)

add_executable(heddle_tests $<TARGET_OBJECTS:heddle_test_cases>)
target_link_libraries(heddle_tests PRIVATE heddle::heddle Catch2::Catch2WithMain)
if(HEDDLE_SANITIZE)
  # For support/tile_rules.cpp.
  target_link_options(heddle_tests PRIVATE LINKER:--wrap=__cxa_guard_acquire)
endif()
add_test(NAME heddle_tests COMMAND heddle_tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")

# ThreadSanitizer cannot share objects with AddressSanitizer, so this has its own of the few needed.
set(src "${PROJECT_SOURCE_DIR}/src")
file(GLOB base_sources CONFIGURE_DEPENDS "${src}/base/*.cpp")
add_executable(heddle_thread_tests EXCLUDE_FROM_ALL cpu/threads_test.cpp ${base_sources}
  "${src}/cpu/common/cpu_kernel.cpp" "${src}/cpu/threads/thread_pool.cpp"
  "${src}/cpu/threads/tiles.cpp"
  "${src}/graph/attributes.cpp" "${src}/runtime/kernel.cpp")
set_target_properties(heddle_thread_tests PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_RELOCATABLE ON)
target_compile_features(heddle_thread_tests PRIVATE cxx_std_20)
target_include_directories(heddle_thread_tests PRIVATE "${src}")
target_compile_options(heddle_thread_tests PRIVATE -fsanitize=thread)
target_link_options(heddle_thread_tests PRIVATE -fsanitize=thread -pthread)
target_link_libraries(heddle_thread_tests PRIVATE Catch2::Catch2WithMain)

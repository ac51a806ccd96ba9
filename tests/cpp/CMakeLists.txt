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

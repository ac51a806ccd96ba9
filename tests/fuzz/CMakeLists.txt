# The libFuzzer targets, heddle_fuzz_load, heddle_fuzz_run and heddle_fuzz_gradient.

# The counters cost the Catch2 tests little, so one build of the engine serves both. Tracing
# comparisons too would cost much more, and the mutator knows the format's words without it.
foreach(objects heddle_core heddle_cpu heddle_kernels)
  target_compile_options(${objects} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp ../cpp/support/tile_rules.cpp)
list(FILTER sources EXCLUDE REGEX "_target\\.cpp$")
heddle_add_objects(heddle_fuzz_shared UNITE SOURCES ${sources})

foreach(name load run gradient)
  heddle_add_objects(heddle_fuzz_${name}_target SOURCES ${name}_target.cpp)
  add_executable(heddle_fuzz_${name})
  target_link_libraries(heddle_fuzz_${name} PRIVATE
    heddle_fuzz_${name}_target heddle_fuzz_shared heddle::heddle)
  target_link_options(heddle_fuzz_${name} PRIVATE
    -fsanitize=fuzzer LINKER:--wrap=__cxa_guard_acquire
    LINKER:--wrap=_Znwm LINKER:--wrap=_ZnwmSt11align_val_tRKSt9nothrow_t)
endforeach()

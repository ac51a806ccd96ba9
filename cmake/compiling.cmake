# How Heddle's own sources are compiled: warnings, optimisation and translation units.

# Compiles a target's files of one folder as one translation unit. Most of the time that a file
# takes goes into headers and templates that its neighbours use too. The price is that file-local
# names have to be unique in their folder.
function(heddle_unite_folders target)
  # Relative includes let ccache share objects between checkouts.
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# heddle_add_objects(<name> [RELEASE <flag>] [DEBUG <flag>] [LTO] [UNITE] SOURCES <file>...)
# Adds an object library with the project's warnings and an optimisation flag per configuration.
# LTO lets HEDDLE_LTO apply to it, and UNITE lets HEDDLE_UNITY.
function(heddle_add_objects name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LTO;UNITE" "RELEASE;DEBUG" "SOURCES")
  add_library(${name} OBJECT ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE heddle_interface)
  target_compile_options(${name} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -Wno-pass-failed
    $<$<BOOL:${HEDDLE_WERROR}>:-Werror>
    $<IF:$<CONFIG:Debug>,${arg_DEBUG},${arg_RELEASE}>)
  if(EMSCRIPTEN)
    # Nothing asks for a type at run time, and an instance is dropped, never exited.
    target_compile_options(${name} PRIVATE
      -fno-rtti -fno-c++-static-destructors $<$<AND:$<BOOL:${arg_LTO}>,$<BOOL:${HEDDLE_LTO}>>:-flto>)
  endif()
  if(arg_UNITE AND HEDDLE_UNITY)
    heddle_unite_folders(${name} ${arg_SOURCES})
  endif()
endfunction()

# Links the Embind layer and the engine into WebAssembly binaries, each with an ES module of glue.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/flavor.cpp$")
heddle_add_objects(heddle_embind RELEASE -Oz LTO UNITE SOURCES ${sources})
# Without this, Embind tells types apart by their run-time type information.
target_compile_definitions(heddle_embind PUBLIC EMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0)

# Writes <folder>/heddle-<simd>.js and .wasm in the build tree. Further arguments are link options.
function(heddle_add_binary folder simd engine)
  set(target heddle_${folder}_${simd})
  add_executable(${target} $<TARGET_OBJECTS:heddle_embind> flavor.cpp)
  target_compile_options(${target} PRIVATE -fno-rtti)
  target_compile_definitions(${target} PRIVATE EMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0
    $<$<STREQUAL:${simd},relaxed>:HEDDLE_RELAXED> $<$<STREQUAL:${folder},dev>:HEDDLE_DEVELOPMENT>)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME heddle-${simd} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  target_link_libraries(${target} PRIVATE ${engine} embind)
  set(library "${CMAKE_CURRENT_SOURCE_DIR}/library.js")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${library}")
  target_link_options(${target} PRIVATE
    --no-entry -fno-rtti -sMODULARIZE -sEXPORT_ES6 -sFILESYSTEM=0
    # TypeScript fetches and compiles the binary, so the glue needs no code for any one host.
    -sENVIRONMENT=web -sINCOMING_MODULE_JS_API=instantiateWasm,wasmMemory
    -sEXPORTED_RUNTIME_METHODS=HEAPU8
    # TypeScript makes the memory too, of this size. It may be shared, which TextDecoder refuses.
    -sIMPORTED_MEMORY -sINITIAL_MEMORY=16mb -sTEXTDECODER=0 "--js-library=${library}"
    # A strict Content Security Policy forbids generating code at run time.
    -sEMBIND_AOT -sDYNAMIC_EXECUTION=0
    -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4gb -sSTACK_SIZE=1mb
    # The heap never shrinks, so it grows at most 16 MiB past what is needed, rather than 96.
    -sMEMORY_GROWTH_GEOMETRIC_CAP=16777216
    $<$<BOOL:${HEDDLE_EMIT_TSD}>:--emit-tsd=heddle-${simd}.d.ts>
    # Emscripten 4.0.9 warns about any Binaryen but one exact version.
    -Wno-version-check
    ${ARGN})
endfunction()

# Binaryen would merge each function that has one caller into that caller, whatever its size. Kept
# apart, similar functions compress better.
set(optimized -Oz -sBINARYEN_EXTRA_PASSES=--one-caller-inline-max-function-size=20)
heddle_add_binary(release baseline heddle::heddle "$<$<NOT:$<CONFIG:Debug>>:${optimized}>")
heddle_add_binary(release relaxed heddle::relaxed "$<$<NOT:$<CONFIG:Debug>>:${optimized}>")

# The same objects, linked in seconds: below -O2 Emscripten skips wasm-opt. `npm run size` reads
# the link map.
heddle_add_binary(dev relaxed heddle::relaxed -O1 --profiling-funcs
  "-Wl,--Map=${PROJECT_BINARY_DIR}/dev/heddle-relaxed.map")
set_target_properties(heddle_dev_relaxed PROPERTIES EXCLUDE_FROM_ALL ON)

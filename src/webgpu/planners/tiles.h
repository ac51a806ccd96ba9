// Plans the shaders that use library/product.wgsl: chooses their form, their tile, and the number
// of parts into which their depth is split.
#pragma once

#include <functional>
#include <string_view>

#include "webgpu/launch.h"

namespace heddle::webgpu {

enum class Form : uint8_t { Tiles, Rows };

/// `batch` products of [rows, depth] by [depth, columns], which give a node's first result.
struct Product {
  std::string_view shader;
  int64_t batch = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  /// Adds what the shader needs beyond `ProductSizes`.
  std::function<void(Dispatch&, Form)> describe;

  /// For a shader that has the form for few rows, how much of the depth a thread takes at a time.
  int64_t stretch = 0;
  /// Whether a column's steps are adjacent in memory.
  bool isAlongDepth = false;
  /// Whether the shader stores a row's columns side by side.
  bool storesRows = true;
  /// The dtype in which the results of parts are added up.
  DType parts = DType::Float32;
  /// Whether the factors are stored as float16, so that subgroup matrices lose nothing.
  bool hasHalves = false;
  /// Whether a tile's depth is written out. Where a step takes many instructions, that would only
  /// make the shader slow to compile.
  bool unrollsDepth = true;
  /// In a gated product, the function of the even columns.
  std::string_view gate;
};

void planProduct(Launch& launch, Slots reads, const Product& product);

/// Defines the words of library/tiles.wgsl.
void defineTile(Dispatch& dispatch, const Tile& tile, bool unrollsDepth = true);

}  // namespace heddle::webgpu

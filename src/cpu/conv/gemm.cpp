#include "cpu/conv/gemm.h"

#include <algorithm>
#include <utility>

#include "cpu/micro/sparse_gemm.h"

namespace heddle::cpu {

GemmConv::GemmConv(KernelRequest& request) : ConvKernel(request) {
  packIfConstant(request, "convolution panels");
}

Shape GemmConv::packedShape() const {
  return shapeOfSizes({filters().groups, groupPanels(), depth(), kPanelWidth});
}

void GemmConv::pack(const float* weights, float* packed) const {
  for (size_t group = 0; group < filters().groups; ++group) {
    for (size_t output = 0; output < filters().outputs; output += kPanelWidth) {
      packPanel(weights, group, output, packed);
      packed += depth() * kPanelWidth;
    }
  }
}

TiledKernel::Work GemmConv::cut() {
  // Fewer pixels would not repay finding their rows, so a small map is shared by its panels.
  constexpr size_t kFewestPixels = 30;
  const size_t phases = geometry().phases();
  const size_t pixels = geometry().phase(0).pixels();
  const size_t panels = filters().groups * groupPanels();
  maySkipZeros_ = phases == 1 && filters().groups == 1 &&
                  ProductBlocks::suitSparse(pixels, filters().inputs, panels);
  isSparse_ = isSparse_ && maySkipZeros_;
  blocks_ = isSparse_ ? ProductBlocks::forSparse(pixels, depth(), panels)
                      : ProductBlocks(pixels, depth() / phases, panels, kFewestPixels);
  const size_t rows = blocks_.rows.blockLength();
  sparseBytes_ = isSparse_ ? sparseGemmBytes(rows, filters().taps, filters().inputs) : 0;
  return {.tiles = phases * blocks_.tiles(),
          .tileCost = blocks_.tileCost,
          .scratchBytes = sparseBytes_ + checkedProduct({rows, filters().taps, sizeof(float*)})};
}

void GemmConv::beforeTiles(const Operands& operands) {
  ConvKernel::beforeTiles(operands);
  const bool isSparse = maySkipZeros_ && looksSparse(operands.in().elements<const float>());
  if (std::exchange(isSparse_, isSparse) != isSparse) bind(operands);
}

void GemmConv::compute(const Operands& operands, size_t first, size_t last,
                       std::byte* scratch) const {
  auto* table = reinterpret_cast<const float**>(scratch + sparseBytes_);
  for (size_t tile = first; tile < last; ++tile) {
    const Phase phase = geometry().phase(tile / blocks_.tiles());
    const size_t pixel = blocks_.rows.first(blocks_.rowBlock(tile));
    if (pixel >= phase.pixels()) continue;
    const size_t count = std::min(blocks_.rows.blockLength(), phase.pixels() - pixel);
    const size_t block = blocks_.panelBlock(tile);
    if (pixel == 0 && tile < blocks_.tiles()) {
      const size_t size = depth() * kPanelWidth;
      fetch(packed() + blocks_.panels.first(block) * size, blocks_.panels.lengthOf(block) * size);
    }
    RowTable rows = findRows(operands.in().data<float>(), phase, pixel, count, table);

    const auto multiplyFrom = [&](size_t line, size_t x, size_t length) {
      multiply(operands, rows, length, phase, block, destinationAt(operands, phase, line, x),
               scratch);
      rows.starts += length;
    };
    // Only where no phases interleave does one line of the result run on into the next.
    if (geometry().phases() == 1) {
      multiplyFrom(pixel / phase.lineLength(), pixel % phase.lineLength(), count);
    } else {
      phase.forEachSegment(pixel, count, multiplyFrom);
    }
  }
}

RowTable GemmConv::findRows(const float* input, const Phase& phase, size_t pixel, size_t count,
                            const float** table) const {
  const ops::WindowAxis& axis = phase.lastAxis();
  const RowTable rows{.starts = table,
                      .pieceStride = count,
                      .pieces = phase.windowRows() * phase.windowWidth(),
                      .length = filters().inputs,
                      .padding = zeros()};
  phase.forEachSegment(pixel, count, [&](size_t line, size_t x, size_t length) {
    const int64_t start = axis.start(static_cast<int64_t>(x));
    const float** pieces = table;
    for (size_t row = 0; row < phase.windowRows(); ++row) {
      const float* source = phase.inputLine(input, line, row);
      for (size_t tap = 0; tap < phase.windowWidth(); ++tap, pieces += count) {
        phase.pointTo(source, start + static_cast<int64_t>(tap) * axis.dilation, axis.stride,
                      length, zeros(), pieces);
      }
    }
    table += length;
  });
  return rows;
}

void GemmConv::multiply(const Operands& operands, RowTable rows, size_t count, const Phase& phase,
                        size_t block, const Destination& pixels, std::byte* scratch) const {
  const size_t panelStride = depth() * kPanelWidth;
  const float* weights = packed() + phase.firstTap() * filters().inputs * kPanelWidth;
  const size_t end = blocks_.panels.first(block) + blocks_.panels.lengthOf(block);
  for (size_t panel = blocks_.panels.first(block); panel < end;) {
    const size_t group = panel / groupPanels();
    const size_t output = panel % groupPanels() * kPanelWidth;
    const size_t columns = std::min((end - panel) * kPanelWidth, filters().outputs - output);
    const Destination to = pixels.from(0, group * filters().outputs + output);
    rows.offset = group * filters().inputs;
    const Panels panels{weights + panel * panelStride, panelStride, columns};
    if (isSparse_) {
      sparseGemm(count, rows, panels, to, scratch);
    } else {
      gemm(count, rows, panels, to);
    }
    epilogue().activate(operands, to, count, columns);
    panel += panelsFor(columns);
  }
}

KernelFactory createGemmConv(KernelRequest& request) { return copiesOf(GemmConv(request)); }

}  // namespace heddle::cpu

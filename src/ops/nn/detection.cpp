// The operators of object detectors: pooling over regions, and choosing among boxes.
#include "graph/op_call.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

/// The shape of a pool over the regions in operand 1, each a row of `columns` numbers.
void regionPoolShape(ShapeCall& call, int64_t columns, const Ints& bins) {
  call.expectRank(0, 4);
  call.expectRank(1, 2);
  call.expectEqual(call.dim(1, 1), columns, "the columns of rois and those required");
  if (bins.size() != 2 || bins[0] < 1 || bins[1] < 1) {
    fail(ErrorCode::InvalidArgument, "the result needs a positive height and width, not ", bins);
  }
  call.setShape({call.dim(1, 0), call.dim(0, 1), bins[0], bins[1]});
}

void roiAlignShape(ShapeCall& call) {
  const Attributes& attributes = call.attributes;
  regionPoolShape(call, 4,
                  {attributes.integer("output_height"), attributes.integer("output_width")});
  call.expectRank(2, 1);
  call.expectEqual(call.dim(1, 0), call.dim(2, 0), "the lengths of rois and batch_indices");
}

void nonMaxSuppressionShape(ShapeCall& call) {
  call.expectRank(0, 3);
  call.expectRank(1, 3);
  call.expectEqual(call.dim(0, 2), 4, "the last dimension of boxes and a box's coordinates");
  call.expectEqual(call.dim(0, 0), call.dim(1, 0), "the batch sizes");
  call.expectEqual(call.dim(0, 1), call.dim(1, 2), "the numbers of boxes and of scores");
  for (size_t limit = 2; limit < call.inputCount(); ++limit) {
    if (!call.has(limit)) continue;
    call.expectEqual(product(call.shape(limit)), 1, "the sizes of a limit and of a scalar");
  }
  call.setShape({ShapeCall::dataDependent(), 3});
}

}  // namespace

void addDetectionOps(OpRegistry& registry) {
  registry.add({.name = "RoiAlign",
                .signature = "X:F, rois:F, batch_indices:int64 -> Y:F",
                .attributes =
                    "mode:avg|max=avg, output_height:int=1, output_width:int=1, "
                    "sampling_ratio:int=0, spatial_scale:float=1, "
                    "coordinate_transformation_mode:half_pixel|output_half_pixel=half_pixel",
                .traits = kUnboundedWork,
                .shape = roiAlignShape});
  registry.add({.name = "MaxRoiPool",
                .signature = "X:F, rois:F -> Y:F",
                .attributes = "pooled_shape:ints, spatial_scale:float=1",
                .traits = kUnboundedWork,
                .shape = [](ShapeCall& call) {
                  regionPoolShape(call, 5, call.attributes.ints("pooled_shape"));
                }});
  registry.add({.name = "NonMaxSuppression",
                .signature =
                    "boxes:float32, scores:float32, max_output_boxes_per_class?:int64, "
                    "iou_threshold?:float32, score_threshold?:float32 -> selected_indices:int64",
                .attributes = "center_point_box:int=0",
                .traits = kUnboundedWork,
                .shape = nonMaxSuppressionShape});
}

}  // namespace heddle::ops

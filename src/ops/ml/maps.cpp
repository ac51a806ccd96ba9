// The operators of ai.onnx.ml that read or make maps. Datum::mapOf says how those are held.
#include "ops/ml/common.h"

namespace heddle::ops {
namespace {

struct MapEntries {
  Value keys;
  Value values;
};

void mapEntriesShape(ShapeCall& call) {
  const ValueType& map = call.info(0).type;
  if (!map.isMap() || map.sequence || map.optional)
    fail(ErrorCode::InvalidArgument, "X must be a map");
  const Dims shape{ShapeCall::dataDependent()};
  call.setType({map.key, shape}, 0);
  call.setType({map.dtype, shape}, 1);
}

MapEntries entriesOf(Value map) {
  static const OpRef kOp = makeOp({.name = "heddle.MapEntries",
                                   .signature = "X:any -> keys:any, values:any",
                                   .shape = mapEntriesShape});
  const Values entries = map.builder().add(kOp, {map}, {});
  return {entries[0], entries[1]};
}

/// One row with the map's value for each of the `wanted` keys.
Value rowFor(Value wanted, const MapEntries& map, const Tensor& fallback) {
  return unsqueeze(lookUp(wanted, map.keys, map.values, wanted.builder().constant(fallback)), {0});
}

Values expandCastMap(Expansion& call) {
  const std::string& to = call.attributes.string("cast_to");
  const DType dtype = to == "TO_FLOAT"   ? DType::Float32
                      : to == "TO_INT64" ? DType::Int64
                                         : DType::String;
  MapEntries map = entriesOf(call[0]);
  map.values = cast(map.values, dtype);
  Tensor padding = Tensor::zeros(dtype, {1});
  if (dtype == DType::String) padding.setString(0, "0.f");
  const bool isDense = call.attributes.string("map_form") == "DENSE";
  // Unique puts the keys in order.
  const Value wanted =
      isDense ? emit("Unique", {map.keys}) : iota(call.builder, call.count("max_map"));
  return {rowFor(wanted, map, padding)};
}

Values expandDictVectorizer(Expansion& call) {
  const MapEntries map = entriesOf(call[0]);
  const bool isText = map.keys.dtype() == DType::String;
  const Value vocabulary = call.builder.constant(
      requiredListOf(call.attributes, {isText ? "string_vocabulary" : "int64_vocabulary"}));
  return {rowFor(vocabulary, map, Tensor::zeros(map.values.dtype(), {1}))};
}

void mapsOfShape(ShapeCall& call) {
  call.expectEqual(call.dim(0, 0), call.dim(1, 1), "the numbers of labels and of scores");
  call.setType({.dtype = call.dtype(1), .sequence = true, .key = call.dtype(0)});
}

Values expandZipMap(Expansion& call) {
  static const OpRef kOp = makeOp(
      {.name = "heddle.MapsOf", .signature = "keys:T, values:T2 -> Z:any", .shape = mapsOfShape});
  return call.builder.add(kOp, {labelsOf(call), rowsOf(call)}, {});
}

}  // namespace

void addMlMapOps(OpRegistry& registry) {
  addMlOp(registry, "CastMap", "X:any -> Y:any",
          "cast_to:TO_FLOAT|TO_INT64|TO_STRING=TO_FLOAT, map_form:DENSE|SPARSE=DENSE, "
          "max_map:int=1",
          expandCastMap);
  addMlOp(registry, "DictVectorizer", "X:any -> Y:any",
          "int64_vocabulary?:ints, string_vocabulary?:strings", expandDictVectorizer);
  addMlOp(registry, "ZipMap", "X:float32 -> Z:any",
          "classlabels_int64s?:ints, classlabels_strings?:strings", expandZipMap);
}

}  // namespace heddle::ops

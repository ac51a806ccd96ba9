// Operators on text and on tokens.
#include <algorithm>

#include "graph/op_call.h"
#include "ops/families.h"

namespace heddle::ops {
namespace {

void stringSplitShape(ShapeCall& call) {
  Dims parts = call.shape();
  parts.push_back(ShapeCall::dataDependent());
  call.setShape(parts, 0);
  call.setShape(call.shape(), 1);
}

/// The number of n-grams in a pool of `length` tokens, where those of n start at `starts[n - 1]`.
size_t ngramCount(const Ints& starts, size_t length) {
  size_t count = 0;
  auto end = static_cast<int64_t>(length);
  for (auto n = static_cast<int64_t>(starts.size()); n > 0; --n) {
    const int64_t start = starts[n - 1];
    if (start < 0 || start > end || (end - start) % n != 0) {
      fail(ErrorCode::InvalidArgument, "ngram_counts ", starts, " does not divide a pool of ",
           length, " tokens into whole n-grams");
    }
    count += static_cast<size_t>((end - start) / n);
    end = start;
  }
  return count;
}

void tfIdfShape(ShapeCall& call) {
  const Attributes& attributes = call.attributes;
  call.expectRank(0, 1, 2);
  const bool isText = call.dtype() == DType::String;
  if (!isText && call.dtype() != DType::Int32 && call.dtype() != DType::Int64) {
    fail(ErrorCode::InvalidArgument, "X must be string, int32 or int64, not ", call.dtype());
  }
  const char* pool = isText ? "pool_strings" : "pool_int64s";
  if (!attributes.has(pool)) fail(ErrorCode::InvalidArgument, call.dtype(), " tokens need ", pool);
  const int64_t shortest = attributes.integer("min_gram_length");
  if (shortest < 1 || shortest > attributes.integer("max_gram_length")) {
    fail(ErrorCode::InvalidArgument, "min_gram_length must be from 1 to max_gram_length");
  }
  if (attributes.integer("max_skip_count") < 0) {
    fail(ErrorCode::InvalidArgument, "max_skip_count must not be negative");
  }

  const Ints& columns = attributes.ints("ngram_indexes");
  const size_t ngrams =
      ngramCount(attributes.ints("ngram_counts"),
                 isText ? attributes.strings(pool).size() : attributes.ints(pool).size());
  if (columns.empty() || columns.size() != ngrams || std::ranges::min(columns) < 0) {
    fail(ErrorCode::InvalidArgument, "ngram_indexes must give a column for each of the pool's ",
         ngrams, " n-grams");
  }
  const int64_t width = checkedAdd(std::ranges::max(columns), 1);
  if (attributes.has("weights") && std::ssize(attributes.reals("weights")) < width) {
    fail(ErrorCode::InvalidArgument, "weights must have an element for each of ", width,
         " columns");
  }
  Dims shape = call.shape();
  shape.back() = width;
  call.setShape(shape);
}

}  // namespace

void addStringOps(OpRegistry& registry) {
  registry.add({.name = "StringConcat",
                .signature = "X:string, Y:string -> Z:string",
                .shape = [](ShapeCall& call) {
                  call.setShape(call.broadcast(call.shape(0), call.shape(1)));
                }});
  registry.add({.name = "StringSplit",
                .signature = "X:string -> Y:string, Z:int64",
                .attributes = "delimiter?:string, maxsplit?:int",
                .shape = stringSplitShape});
  registry.add({.name = "TfIdfVectorizer",
                .signature = "X:T -> Y:float32",
                .attributes = "mode:TF|IDF|TFIDF, min_gram_length:int, max_gram_length:int, "
                              "max_skip_count:int, ngram_counts:ints, ngram_indexes:ints, "
                              "pool_int64s?:ints, pool_strings?:strings, weights?:floats",
                .traits = kUnboundedWork,
                .shape = tfIdfShape});
}

}  // namespace heddle::ops

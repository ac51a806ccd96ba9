#include "generate/decoder.h"

#include <algorithm>

#include "base/error.h"
#include "generate/caches.h"

namespace heddle {
namespace {

using generate::Role;

/// Enough tokens for products to run at their full speed. Working memory grows with this.
constexpr size_t kChunkTokens = 256;

bool areSameFeeds(const NamedData& a, const NamedData& b) {
  return std::ranges::equal(a, b, [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.isTensor() &&
           one.second.tensor == other.second.tensor;
  });
}

/// The ids, positions or mask for a run that reads the tokens from `first` up to `end`.
Tensor feedFor(const generate::DecoderInput& input, const Ints& ids, size_t first, size_t end) {
  if (input.role == Role::Mask) first = 0;
  const ValueType& type = input.port.type;
  Shape shape;
  for (const Dim& dim : type.dims()) shape.push_back(dim.isConstant() ? dim.value() : 1);
  shape.back() = static_cast<int64_t>(end - first);
  // A model that also reads images takes the positions three times.
  Ints elements(elementCount(shape), 1);
  for (size_t i = 0; input.role != Role::Mask && i < elements.size(); ++i) {
    const size_t position = first + i % (end - first);
    elements[i] = input.role == Role::Ids ? ids[position] : static_cast<int64_t>(position);
  }
  return Tensor::fromInts(type.dtype, std::move(shape), elements);
}

/// A copy of structures whose members are all of one dtype, or as large.
Tensor tensorOf(DType dtype, Shape shape, const void* elements) {
  return Tensor::borrow(dtype, std::move(shape), elements).clone();
}

}  // namespace

Decoder::Decoder(Session step, std::optional<Session> encoder, generate::DecoderLayout layout,
                 int64_t maxLength, bool isOnGpu)
    : step_(std::move(step)),
      encoder_(std::move(encoder)),
      layout_(std::move(layout)),
      maxLength_(maxLength),
      isOnGpu_(isOnGpu) {}

void Decoder::checkLength(size_t length) const {
  const int64_t limit = std::min(maxLength_, layout_.positions);
  if (std::cmp_less_equal(length, limit)) return;
  fail(ErrorCode::LimitExceeded, "a sequence of ", length, " tokens is too long: ",
       limit == maxLength_ ? "maxLength is " : "the model's positions end at ", limit);
}

void Decoder::check(std::span<const int64_t> ids, const NamedData& encode) const {
  if (ids.empty()) fail(ErrorCode::InvalidArgument, "the prompt is empty: give at least one id");
  for (const int64_t id : ids) generate::checkId(id, vocabulary(), "the prompt");
  checkLength(ids.size());
  if (encoder_ && encode.empty()) {
    fail(ErrorCode::MissingInput, "the option encode must give the encoder's inputs, which are ",
         encoder_->inputs());
  }
  if (!encoder_ && !encode.empty())
    fail(ErrorCode::InvalidArgument, "encode was given, but the decoder was made with no encoder");
}

void Decoder::start(const Ints& ids, const Encode& encode, const generate::Sampler* sampler) {
  abandon();
  wanted_ = ids;
  pick_.reset();
  if (layout_.picksTokens && sampler != nullptr) pick_ = sampler->request();
  if (encoder_) startEncoder(encode);

  const auto common = static_cast<size_t>(std::ranges::mismatch(read_, ids).in1 - read_.begin());
  // Logits come only from reading the last token.
  const bool isAnswered = read_ == ids && !results_.empty();
  if (isAnswered) {
    // Any token among the results was picked for another request.
    results_.resize(1);
  } else {
    goBackTo(std::min(common, ids.size() - 1));
  }
  reused_ = read_.size();
  if (!isOnGpu_)
    generate::makeRoom(step_.state(), layout_.growing, static_cast<int64_t>(ids.size()));
}

void Decoder::startEncoder(const Encode& encode) {
  if (!encoded_.empty() && (encode == encode_ || areSameFeeds(*encode, *encode_))) {
    encode_ = encode;
    return;
  }
  reset();
  encode_ = encode;
  std::vector<std::string> names;
  std::vector<Datum> feeds;
  for (const auto& [name, feed] : *encode) {
    names.push_back(name);
    feeds.push_back(feed);
  }
  Session& encoder = encoder_.value();
  encoder.select(names, encoder.defaultOutputs());
  for (size_t i = 0; i < encoder.outputs().size(); ++i) encoder.keepOnDevice(i);
  encoder.start(feeds);
  running_ = Running::Encoder;
}

void Decoder::goBackTo(size_t length) {
  results_.clear();
  State& state = step_.state();
  const bool canKeep = length > 0 && !state.links().empty();
  if (canKeep && length == read_.size()) return;
  // If a cut fails, nothing counts as read, and the next sequence starts the caches again.
  Ints read = std::exchange(read_, {});
  if (canKeep && generate::cutBack(state, layout_.growing, static_cast<int64_t>(read.size()),
                                   static_cast<int64_t>(length))) {
    read.resize(length);
    read_ = std::move(read);
  } else {
    state.reset();
  }
}

void Decoder::startChunk() {
  const size_t first = read_.size();
  const size_t most = layout_.readsSeveral ? kChunkTokens : 1;
  // A model without caches reads the whole sequence each time.
  chunkEnd_ =
      step_.state().links().empty() ? wanted_.size() : std::min(wanted_.size(), first + most);

  const bool keepsLogits = isOnGpu_ && (pick_ || chunkEnd_ < wanted_.size());
  if (keepsLogits_ != keepsLogits) {
    std::vector<std::string> names;
    for (const generate::DecoderInput& input : layout_.feeds) names.push_back(input.port.name);
    if (layout_.picksTokens)
      names.insert(names.end(), {generate::kPickSettings, generate::kScoreAdjustments});
    step_.select(names, step_.defaultOutputs());
    if (keepsLogits) step_.keepOnDevice(0);
    keepsLogits_ = keepsLogits;
  }

  std::vector<Datum> feeds;
  size_t fromEncoder = 0;
  for (const generate::DecoderInput& input : layout_.feeds) {
    feeds.push_back(generate::comesFromEncoder(input.role)
                        ? encoded_[fromEncoder++]
                        : feedFor(input, wanted_, first, chunkEnd_));
  }
  if (layout_.picksTokens) {
    const generate::PickRequest unused;
    const auto& [settings, adjustments] = pick_ ? *pick_ : unused;
    feeds.emplace_back(tensorOf(DType::Float32, {sizeof settings / sizeof(float)}, &settings));
    feeds.emplace_back(tensorOf(DType::Int32, {std::ssize(adjustments), 3}, adjustments.data()));
  }
  step_.start(feeds);
  running_ = Running::Step;
}

void Decoder::finishChunk() {
  Ints read(wanted_.begin(), wanted_.begin() + static_cast<ptrdiff_t>(chunkEnd_));
  std::vector<Datum> results;
  step_.collect(results);
  step_.commit();
  read_ = std::move(read);
  results_ = std::move(results);
}

Status Decoder::resume(TimeSlice& slice) {
  while (running_ != Running::Nothing || read_.size() < wanted_.size()) {
    if (running_ == Running::Nothing) startChunk();
    Session& session = running_ == Running::Step ? step_ : encoder_.value();
    if (const Status status = session.resume(slice); status != Status::Done) return status;
    if (running_ == Running::Step) {
      finishChunk();
    } else {
      std::vector<Datum> encoded;
      session.collect(encoded);
      session.commit();
      encoded_ = std::move(encoded);
    }
    running_ = Running::Nothing;
  }
  return picked() || results_.front().tensor.fetch() ? Status::Done : Status::Waiting;
}

std::optional<int64_t> Decoder::picked() const {
  if (!pick_ || results_.size() < 2 || results_[1].tensor.intAt(0) < 0) return std::nullopt;
  return results_[1].tensor.intAt(0);
}

void Decoder::abandon() {
  step_.abandon();
  if (encoder_) encoder_->abandon();
  running_ = Running::Nothing;
}

void Decoder::reset() {
  abandon();
  encoded_.clear();
  encode_ = nullptr;
  goBackTo(0);
}

Decoder Decoder::fork() const {
  Decoder copy(step_.fork(), encoder_ ? std::optional(encoder_->fork()) : std::nullopt, layout_,
               maxLength_, isOnGpu_);
  copy.read_ = read_;
  copy.results_ = results_;
  copy.encode_ = encode_;
  copy.encoded_ = encoded_;
  return copy;
}

}  // namespace heddle

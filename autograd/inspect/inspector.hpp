#pragma once

#include "reel/autograd/observer.hpp"

namespace reel::inspect {

/// An observer that attaches and detaches itself, so either it or its tape may end first. Derive from it and override
/// what you want to see. Observers are called in the order in which they began to watch.
class Inspector : public Observer {
 public:
  Inspector() = default;
  explicit Inspector(Tape& tape) { attach(tape); }
  Inspector(const Inspector&) = delete;
  Inspector& operator=(const Inspector&) = delete;
  ~Inspector() override { detach(); }

 protected:
  /// Leaves the tape that it watched before, if any.
  void attach(Tape& tape) {
    detach();
    tape.watch(*this);
    tape_ = &tape;
  }
  bool attached() const { return tape_ != nullptr; }
  /// Only while it is attached, as it is in every call from the tape.
  const Tape& tape() const { return *tape_; }
  /// The tape is about to be destroyed.
  virtual void ending() noexcept {}

 private:
  void ended() noexcept final {
    ending();
    tape_ = nullptr;
  }
  void detach() {
    if (attached()) std::exchange(tape_, nullptr)->unwatch(*this);
  }

  Tape* tape_ = nullptr;
};

}  // namespace reel::inspect

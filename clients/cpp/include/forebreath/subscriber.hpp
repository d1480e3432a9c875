// One target's predictions, for a control loop that asks at its own pace.
#pragma once

#include <thread>

#include "detail/receiver.hpp"
#include "detail/triple_buffer.hpp"

namespace forebreath {

// Receives on a thread of its own. Call its methods from one thread.
class Subscriber {
 public:
  // Does not wait for the service. Throws `std::invalid_argument` for a bad name, address or key file.
  explicit Subscriber(const std::string& target, const Options& options = {})
      : allow_simulated_(options.allow_simulated), synchronised_(!options.control.empty()),
        receiver_(target, options), thread_([this] { keep_receiving(); }) {}

  ~Subscriber() {
    closing_ = true;
    thread_.join();
  }

  // The target at `t` on `forebreath::now()`, if it is known to within `tolerance` mm.
  // It takes no lock, touches no socket and does not allocate.
  std::optional<Setpoint> at(double t, double tolerance) noexcept {
    state_ = &states_.read();
    const Verdict verdict = check(t, tolerance);
    problem_ = verdict.problem;
    return verdict.setpoint;
  }

  // Why the last `at` gave nothing. `describe` turns it into words without allocating.
  Problem problem() const noexcept { return problem_; }

  // The same with its cause, or "" if the last `at` gave a setpoint. This allocates.
  std::string why() const {
    const auto with = [](std::string_view head, const Reason& cause) {
      return std::string(head) + (cause.view().empty() ? "" : ": ") + std::string(cause.view());
    };
    if (problem_ == Problem::none) return "";
    if (!state_->link_problem.view().empty()) return with(describe(problem_), state_->link_problem);
    if (problem_ == Problem::invalid) return with(state_->prediction.status.view(), state_->prediction.reason);
    if (problem_ == Problem::unreadable) return with(describe(problem_), state_->reading_problem);
    if (problem_ == Problem::no_clock) return with(describe(problem_), state_->clock_problem);
    return describe(problem_);
  }

 private:
  Verdict check(double t, double tolerance) const noexcept {
    if (state_->lack != Problem::none) return {state_->lack};
    const Prediction& prediction = state_->prediction;
    if (!synchronised_) return judge(prediction, now(), t, tolerance, allow_simulated_, 0);

    const std::optional<detail::Offset>& offset = state_->offset;
    const detail::Instant instant;
    if (!offset || offset->run != prediction.run || instant.after - offset->measured.after > detail::max_offset_age_s) {
      return {Problem::no_clock};
    }
    if (instant.jumped_since(offset->measured)) return {Problem::clock_jumped};
    return judge(prediction, instant.wall + offset->seconds, t + offset->seconds, tolerance, allow_simulated_,
                 offset->uncertainty);
  }

  void keep_receiving() noexcept {
    try {
      while (!closing_) states_.write(receiver_.advance());
    } catch (const std::exception& error) {
      // Out of memory or sockets. The controller's process must live on, to bring the robot to a stop.
      detail::State failed;
      failed.link_problem = Reason(error.what());
      states_.write(failed);
    }
  }

  const bool allow_simulated_, synchronised_;
  detail::Receiver receiver_;
  detail::TripleBuffer<detail::State> states_;
  const detail::State* state_ = &states_.read();
  Problem problem_ = Problem::no_prediction;
  std::atomic<bool> closing_{false};
  std::thread thread_;  // Last, so that it starts when all the rest is ready.
};

}  // namespace forebreath

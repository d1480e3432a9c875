// Turns predictions, which jump a little at each message, into a motion that a robot can make.
// It has the rules and the arithmetic of forebreath_client/follower.py, and needs only the standard library.
#pragma once

#include <cmath>
#include <optional>
#include <stdexcept>

#include "setpoint.hpp"

namespace forebreath {

class Follower {
 public:
  // A longer step counts as this long, so that a stalled control loop does not wake up with a leap.
  static constexpr double max_step_s = 0.1;
  // Of the acceleration limit, the share planned for closing a gap. The rest is left for the target's own motion.
  static constexpr double approach_share = 0.5;

  // Starts disarmed and at rest at `position`: where the robot is, in mm, in the predictions' frame.
  // The limits are in mm/s and mm/s². A small gap to the setpoint decays with the time constant `response`, in s.
  Follower(const Vector& position, double max_velocity, double max_acceleration, double response = 0.02)
      : position_(position), max_velocity_(max_velocity), max_acceleration_(max_acceleration), response_(response) {
    if (!std::isfinite(length(position))) throw std::invalid_argument("the follower's position must be finite");
    for (double value : {max_velocity, max_acceleration, response}) {
      if (!(value > 0 && std::isfinite(value))) {
        throw std::invalid_argument("the follower's limits and response must be finite and above 0");
      }
    }
  }

  const Vector& position() const noexcept { return position_; }
  const Vector& velocity() const noexcept { return velocity_; }
  bool armed() const noexcept { return armed_; }

  // Follow setpoints of this one's run and epoch. Call it once the way to its position is known to be clear.
  void arm(const Setpoint& setpoint) noexcept {
    run_ = setpoint.run;
    epoch_ = setpoint.epoch;
    armed_ = true;
  }
  void disarm() noexcept { armed_ = false; }

  // Advance by `dt` seconds, and give the position to command. `setpoint` is for the end of the step.
  const Vector& step(const std::optional<Setpoint>& setpoint, double dt) noexcept {
    if (setpoint && (setpoint->run != run_ || setpoint->epoch != epoch_)) armed_ = false;
    if (!(dt > 0)) return position_;
    dt = std::min(dt, max_step_s);
    Vector change = setpoint && armed_ ? wanted_velocity(*setpoint, dt) : Vector{};
    for (int i = 0; i < 3; ++i) change[i] -= velocity_[i];
    // The new velocity lies between two that are within the limit, so it is within the limit too.
    change = limited(change, max_acceleration_ * dt);
    for (int i = 0; i < 3; ++i) {
      position_[i] += (velocity_[i] + change[i] / 2) * dt;
      velocity_[i] += change[i];
    }
    return position_;
  }

 private:
  static Vector limited(const Vector& v, double limit) noexcept {
    const double size = length(v), scale = size > limit ? limit / size : 1;
    return {v[0] * scale, v[1] * scale, v[2] * scale};
  }

  // The setpoint's own velocity, plus a speed s towards it from which the gap d can still be closed gently.
  // d = s·τ + s²/2a: an exponential decay when the gap is small, and braking at a when it is large.
  Vector wanted_velocity(const Setpoint& setpoint, double dt) const noexcept {
    Vector gap, wanted;  // The gap is that at the end of the step, if the velocity became the setpoint's.
    for (int i = 0; i < 3; ++i) {
      gap[i] = setpoint.position[i] - position_[i] - (velocity_[i] + setpoint.velocity[i]) * dt / 2;
    }
    const double distance = length(gap);
    if (!std::isfinite(distance)) return {};
    const double tau = std::max(response_, dt);
    const double rate = 2 / (tau + std::sqrt(tau * tau + 2 * distance / (approach_share * max_acceleration_)));
    for (int i = 0; i < 3; ++i) wanted[i] = setpoint.velocity[i] + gap[i] * rate;
    return limited(wanted, max_velocity_);
  }

  Vector position_, velocity_{};
  double max_velocity_, max_acceleration_, response_;
  bool armed_ = false;
  Run run_;
  std::int64_t epoch_ = 0;
};

}  // namespace forebreath

// What the subscriber gives and the follower takes. Units are mm and seconds. Nothing here allocates.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "forebreath's checks must be able to see a NaN: compile this file without -ffast-math or -ffinite-math-only"
#endif

namespace forebreath {

using Vector = std::array<double, 3>;

inline double length(const Vector& v) noexcept { return std::sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]); }

enum class Frame { LPS, RAS };

// Text stored in place, and cut at `Capacity` bytes.
template <std::size_t Capacity>
class Text {
 public:
  Text() = default;
  Text(std::string_view text) noexcept : size_(std::min(text.size(), Capacity)) {
    std::copy_n(text.data(), size_, bytes_.data());
  }
  std::string_view view() const noexcept { return {bytes_.data(), size_}; }
  bool operator==(const Text& other) const noexcept { return view() == other.view(); }
  bool operator!=(const Text& other) const noexcept { return view() != other.view(); }

 private:
  std::array<char, Capacity> bytes_{};
  std::size_t size_ = 0;
};

inline constexpr std::size_t max_run_bytes = 64;
using Run = Text<max_run_bytes>;

struct Setpoint {
  Vector position{};
  Vector velocity{};
  double bound = 0;  // The radius that holds the target 95% of the time.
  Frame frame = Frame::LPS;
  Run run;                 // New at each start of the service.
  std::int64_t epoch = 0;  // Increases whenever the position may have jumped.
};

}  // namespace forebreath

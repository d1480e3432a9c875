// Times the C++ client for cpp_client.py, which gives the method. Prints ns a call, and the allocations made.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <forebreath/follower.hpp>
#include <forebreath/subscriber.hpp>

constexpr int calls = 1000, batches = 1000;
thread_local long allocations = 0;

[[gnu::noinline]] void* operator new(std::size_t size) { return ++allocations, std::malloc(size); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

template <class Call>
double median_ns(Call call) {
  std::array<double, batches> times;
  for (double& time : times) {
    const double t = forebreath::now() + 0.15, start = forebreath::detail::steady_now();
    bool answered = true;
    for (int i = 0; i < calls; ++i) answered &= call(t + i * 1e-6);
    time = answered ? (forebreath::detail::steady_now() - start) * 1e9 / calls : INFINITY;  // A refusal is too cheap.
  }
  std::nth_element(times.begin(), times.begin() + batches / 2, times.end());
  return times[batches / 2];
}

int main(int, char** argv) {
  forebreath::Subscriber subscriber("liver", {argv[1], argv[2]});
  std::optional<forebreath::Setpoint> setpoint;
  while (!(setpoint = subscriber.at(forebreath::now(), 5))) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  forebreath::Follower follower({0, 0, 0}, 100, 1000);
  follower.arm(*setpoint);

  const long before = allocations;
  const double at = median_ns([&](double t) { return (setpoint = subscriber.at(t, 5)).has_value(); });
  const double step = median_ns([&](double) { return std::isfinite(follower.step(setpoint, 1e-6)[2]); });
  std::printf("%f %f %ld\n", at, step, allocations - before);
}

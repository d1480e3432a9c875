// Lets the Python tests drive the C++ client. Each mode answers every line of its input with one line.
#include <cstdio>
#include <cstdlib>
#include <forebreath/follower.hpp>
#include <forebreath/subscriber.hpp>
#include <iostream>

using namespace forebreath;

thread_local long allocations = 0;

void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

double read_number() {  // Unlike `>>`, this reads "nan" and "inf".
  std::string word;
  std::cin >> word;
  return std::strtod(word.c_str(), nullptr);
}

void print(const Setpoint& at) {
  const auto [x, y, z] = at.position;
  const auto [u, v, w] = at.velocity;
  std::printf("%s %s %ld %.17g %.17g %.17g %.17g %.17g %.17g %.17g", at.frame == Frame::LPS ? "LPS" : "RAS",
              std::string(at.run.view()).c_str(), long(at.epoch), x, y, z, u, v, w, at.bound);
}

// "#" and the payload in hexadecimal, now, t, tolerance, allow_simulated, clock_uncertainty
void judge_messages() {
  for (std::string hex; std::cin >> hex; std::puts("")) {
    std::string payload;
    for (std::size_t i = 1; i < hex.size(); i += 2) payload += char(std::stoi(hex.substr(i, 2), nullptr, 16));
    const double now = read_number(), t = read_number(), tolerance = read_number();
    const double allow_simulated = read_number(), uncertainty = read_number();
    try {
      const Prediction prediction = detail::decode_prediction(payload, "liver");
      const Verdict verdict = judge(prediction, now, t, tolerance, allow_simulated, uncertainty);
      if (verdict.setpoint) print(*verdict.setpoint);
      else std::printf("! %s", describe(verdict.problem));
    } catch (const detail::Malformed& error) {
      std::printf("! %s: %s", describe(Problem::unreadable), error.what());
    }
  }
}

// "arm", "step" or "none", run, epoch, position, velocity, dt
void follow_script() {
  Follower follower({0, 0, 0}, 100, 1000);
  for (std::string action, run; std::cin >> action >> run;) {
    Setpoint setpoint;
    setpoint.run = Run(run);
    setpoint.epoch = read_number();
    for (double& value : setpoint.position) value = read_number();
    for (double& value : setpoint.velocity) value = read_number();
    if (action == "arm") follower.arm(setpoint);
    const auto [x, y, z] = follower.step(action == "none" ? std::nullopt : std::optional(setpoint), read_number());
    std::printf("%d %.17g %.17g %.17g\n", follower.armed(), x, y, z);
  }
}

// Seconds ahead. The answer opens with the number of allocations that `at` made, and the time asked for.
void subscribe(const Options& options) {
  Subscriber subscriber("liver", options);
  for (double ahead; std::cin >> ahead; std::puts(""), std::fflush(stdout)) {
    const long before = allocations;
    const double t = now() + ahead;
    const std::optional<Setpoint> setpoint = subscriber.at(t, 5);
    std::printf("%ld %.6f ", allocations - before, t);
    if (setpoint) print(*setpoint);
    else std::printf("! %s", subscriber.why().c_str());
  }
}

// Two instants, each as the steady clock, the wall clock and the steady clock again.
void compare_instants() {
  for (detail::Instant a, b; std::cin >> a.before >> a.wall >> a.after >> b.before >> b.wall >> b.after;) {
    std::printf("%d\n", b.jumped_since(a));
  }
}

int main(int, char** argv) {
  const std::string mode = argv[1];
  if (mode == "judge") judge_messages();
  if (mode == "jump") compare_instants();
  if (mode == "follow") follow_script();
  if (mode == "subscribe") subscribe({argv[2], argv[3], argv[4], false});
}

// A 1 kHz control loop that follows a target. It prints where a robot would be sent.
#include <cstdio>
#include <forebreath/follower.hpp>
#include <forebreath/subscriber.hpp>

constexpr double period_s = 0.001;
constexpr double actuator_delay_s = 0.1;  // From a command to the motion. Measure your robot's.
constexpr double tolerance_mm = 2.5;
constexpr double max_velocity_mm_s = 100, max_acceleration_mm_s2 = 1000;
constexpr int steps_per_line = 250;

void follow(forebreath::Subscriber& subscriber) {
  const auto ask = [&] { return subscriber.at(forebreath::now() + actuator_delay_s, tolerance_mm); };
  std::optional<forebreath::Setpoint> setpoint;
  while (!(setpoint = ask())) {
    std::printf("waiting: %s\n", subscriber.why().c_str());
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }

  // A real controller starts from the robot's own position, and arms when the operator confirms the target.
  forebreath::Follower follower(setpoint->position, max_velocity_mm_s, max_acceleration_mm_s2);
  follower.arm(*setpoint);

  for (long step = 0; follower.armed() || forebreath::length(follower.velocity()) > 0; ++step) {
    setpoint = ask();
    const auto [x, y, z] = follower.step(setpoint, period_s);  // Send this to the robot.
    if (step % steps_per_line == 0) {
      std::printf("%s %.2f %.2f %.2f %s\n", setpoint ? "following" : "stopping", x, y, z, subscriber.why().c_str());
    }
    std::this_thread::sleep_for(std::chrono::duration<double>(period_s));  // A real-time timer goes here.
  }
  std::puts("stopped: the target may have jumped, so it must be confirmed again");
}

int main(int argc, char** argv) try {
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  std::string target;
  forebreath::Options options;
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    if (argument == "--allow-simulated") options.allow_simulated = true;
    else if (argument == "--output" && i + 1 < argc) options.output = argv[++i];
    else if (argument == "--control" && i + 1 < argc) options.control = argv[++i];
    else if (argument == "--keys" && i + 1 < argc) options.keys = argv[++i];
    else if (argument[0] != '-' && target.empty()) target = argument;
    else throw std::invalid_argument("usage: follow TARGET [--allow-simulated] [--output A] [--control A] [--keys F]");
  }
  forebreath::Subscriber subscriber(target, options);
  follow(subscriber);
} catch (const std::invalid_argument& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}

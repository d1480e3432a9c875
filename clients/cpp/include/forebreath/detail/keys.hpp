// Reads the key files that `forebreath keygen` writes.
#pragma once

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <map>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>

namespace forebreath::detail {

inline constexpr std::size_t key_characters = 40;
inline constexpr std::size_t max_key_file_bytes = 1024 * 1024;

struct Keys {
  std::string own_public, own_secret, service;
};

// The first value of each `name = value` line. A quoted key holds no quote or space, but may hold `#` and `=`.
inline std::map<std::string, std::string> read_values(std::istream& file) {
  std::string text(max_key_file_bytes, '\0');
  text.resize(file.read(text.data(), text.size()).gcount());
  std::istringstream lines(text.rfind("\xEF\xBB\xBF", 0) == 0 ? text.substr(3) : text);
  std::map<std::string, std::string> values;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t equals = line.find('=');
    if (equals == std::string::npos) continue;
    std::string name, value;
    std::istringstream(line.substr(0, equals)) >> name;
    std::istringstream(line.substr(equals + 1)) >> std::quoted(value);
    values.emplace(name, value);
  }
  return values;
}

// Nothing for an empty path.
inline std::optional<Keys> load_keys(const std::string& path) {
  if (path.empty()) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::invalid_argument(path + " cannot be opened");
  auto values = read_values(file);
  if (values.count("v") && values["v"] != "1") {
    throw std::invalid_argument(path + " is a key file of another version of forebreath");
  }
  for (const char* name : {"public", "secret", "service"}) {
    if (values[name].size() != key_characters) {
      throw std::invalid_argument(path + " is not a key file, or is damaged. Make one with 'forebreath keygen'");
    }
  }
#ifndef _WIN32
  using std::filesystem::perms;
  if ((std::filesystem::status(path).permissions() & (perms::group_all | perms::others_all)) != perms::none) {
    throw std::invalid_argument(path + " holds a secret key, but other users can open it. Run: chmod 600 " + path);
  }
#endif
  return Keys{values["public"], values["secret"], values["service"]};
}

}  // namespace forebreath::detail

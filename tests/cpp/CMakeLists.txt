# Uses the client as a lab's own project would.
cmake_minimum_required(VERSION 3.21)
project(probe LANGUAGES CXX)

add_compile_options(-Wall -Wextra -Wpedantic -Werror)
set(FOREBREATH_EXAMPLE ON)
add_subdirectory(../../clients/cpp forebreath)

add_executable(probe probe.cpp)
target_link_libraries(probe PRIVATE forebreath::client)

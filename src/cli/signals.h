#pragma once

#include <string>

namespace aotscope {

// A closed pipe becomes an error from write(), and a mapped file that shrinks becomes a message.
void install_signal_handlers();

// Names the unfinished output file, so that Ctrl-C and the like leave nothing behind.
void remove_on_fatal_signal(const std::string& path);

}  // namespace aotscope

#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace aotscope {

// Where each process in the output of `perf script` has mapped its files.
class PerfMappings {
 public:
  // Takes each line of the log, in order. True if it is a mapping.
  bool read(std::string_view line);
  bool has_file(std::string_view path) const { return by_file_.contains(path); }
  // For an address of the sample that is being read. If that sample's process is unknown, all the
  // processes that have the file at that address must agree.
  std::optional<uint64_t> file_offset(std::string_view path, uint64_t address) const;

 private:
  struct Mapping {
    uint64_t start;
    uint64_t size;
    uint64_t file_offset;
    int64_t process;
    int64_t thread;
  };

  std::map<std::string, std::deque<Mapping>, std::less<>> by_file_;  // the newest first
  std::optional<int64_t> sampled_id_;
};

}  // namespace aotscope

#include "open/file_finder.h"

#include <filesystem>

namespace aotscope {

namespace fs = std::filesystem;

std::optional<Input> FileFinder::find(const FileRequest& request) {
  std::vector<fs::path> places = {fs::path(request.needed_by).parent_path()};
  places.insert(places.end(), options_.symbol_paths.begin(), options_.symbol_paths.end());
  for (const fs::path& place : places) {
    for (const std::string& name : request.names) {
      const fs::path candidate = place.filename() == name ? place : place / file_name(name);
      try {
        Input input = Input::map(candidate);
        if (!request.mismatch || !request.mismatch(input)) return input;
      } catch (const Error&) {
        continue;
      }
    }
  }
  diagnostics_.warn(request.needed_by, format("{} was not found; without it, {}",
                                              request.names.front(), request.purpose));
  return std::nullopt;
}

}  // namespace aotscope

#include "tasks/info.h"

namespace aotscope {

namespace {

Row essentials_of(const Image& image, Diagnostics& diagnostics) {
  const Identity& identity = image.identity();
  // A bundle is for whatever its members are for.
  const auto members = image.members();
  const auto with_code = std::ranges::find_if(
      members, [](const auto& member) { return member->identity().cpu != nullptr; });
  const Identity& platform = with_code == members.end() ? identity : (*with_code)->identity();

  Row row;
  row.add("kind", identity.kind);
  if (platform.cpu != nullptr) row.add("arch", platform.cpu->name);
  if (platform.os) row.add("os", os_name(*platform.os));
  if (!identity.format_version.empty()) row.add("format_version", identity.format_version);
  diagnostics.attempt(identity.path, [&] { row.add("methods", image.method_count()); });
  return row;
}

}  // namespace

// Paths vary most in length, so as a table's last column they keep the others aligned.
Row summarize_image(const Image& image, Diagnostics& diagnostics) {
  return std::move(essentials_of(image, diagnostics).add("path", image.identity().path));
}

Row describe_image(const Image& image, Diagnostics& diagnostics) {
  const std::string& path = image.identity().path;
  Row row;
  row.add("path", path).append(essentials_of(image, diagnostics));
  diagnostics.attempt(path, [&] { image.describe(row); });
  diagnostics.attempt(path, [&] {
    const BuildIds ids = image.build_ids();
    if (!ids.code_id.empty()) row.add("code_id", ids.code_id);
    if (!ids.debug_id.empty()) row.add("debug_id", ids.debug_id);
    if (!ids.debug_file.empty()) row.add("debug_file", ids.debug_file);
  });
  std::vector<Row> members;
  for (const auto& member : image.members())
    members.push_back(summarize_image(*member, diagnostics));
  if (!members.empty()) row.add("members", std::move(members));
  return row;
}

}  // namespace aotscope

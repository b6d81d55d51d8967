#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image/resolver.h"

// Symbol stores, on disk or behind a server, keep a file at a path made from its id. .NET's servers
// and Microsoft's use NAME/ID/NAME; debuginfod and GNU's tools use the ELF build id alone. Names
// and ids come from untrusted files, so every path here is made of checked parts.

namespace aotscope {

// The last part of a recorded path, if that is fit to be a file's name.
std::optional<std::string> plain_file_name(std::string_view recorded);

// NAME/ID/NAME. Nothing if the request has no usable key or name.
std::optional<std::string> symbol_server_key(const FileRequest& request);
// buildid/ID/KIND. Nothing unless the request is for an ELF file.
std::optional<std::string> debuginfod_key(const FileRequest& request);
// The paths under a folder at which stores and bundles of any layout would have the file.
std::vector<std::string> store_paths(const FileRequest& request);

}  // namespace aotscope

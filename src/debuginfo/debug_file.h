#pragma once

#include <optional>
#include <string>

#include "image/resolver.h"

namespace aotscope {

class ElfFile;
class MachOFile;
class PeFile;
struct CodeView;

// Asks for the PDB that a CodeView record of the file at `path` names.
FileRequest pdb_request(const std::string& path, const CodeView& wanted);

// Asks for the separate debug file of a program. Nothing if it has no id to check one against.
std::optional<FileRequest> debug_file_request(const std::string& path, const ElfFile& program);
std::optional<FileRequest> debug_file_request(const std::string& path, const MachOFile& program);
std::optional<FileRequest> debug_file_request(const std::string& path, const PeFile& program);

bool has_dwarf(const ElfFile& file);
// The file, or that slice of a universal one, which has this UUID.
std::optional<MachOFile> macho_with_uuid(Bytes file, Bytes uuid);

}  // namespace aotscope

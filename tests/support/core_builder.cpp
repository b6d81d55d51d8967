#include "support/core_builder.h"

#include <algorithm>

#include <elf.h>

namespace aotscope::test {
namespace {

constexpr uint64_t page_size = 4096;

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string note_of(uint32_t type, std::string_view data) {
  const Elf64_Nhdr header{5, static_cast<uint32_t>(data.size()), type};
  return bytes_of(header) + std::string("CORE\0\0\0\0", 8) + std::string(data) +
         std::string(-data.size() % 4, '\0');
}

}  // namespace

std::string words(const std::vector<uint64_t>& values) {
  std::string out;
  for (const uint64_t value : values) out += bytes_of(value);
  return out;
}

CoreBuilder& CoreBuilder::thread(uint32_t id, uint64_t ip, uint64_t sp, uint64_t fp,
                                 uint16_t signal) {
  // elf_prstatus as words: the registers start at the 14th.
  const bool is_x64 = arch_ == Arch::x64;
  std::vector<uint64_t> status(is_x64 ? 42 : 49);
  status[1] = uint64_t{signal} << 32;
  status[4] = id;
  status[14 + (is_x64 ? 16 : 32)] = ip;
  status[14 + (is_x64 ? 19 : 31)] = sp;
  status[14 + (is_x64 ? 4 : 29)] = fp;
  return note(NT_PRSTATUS, words(status));
}

CoreBuilder& CoreBuilder::fault_address(uint32_t signal, uint64_t address) {
  constexpr uint64_t unmapped = 1;
  return note(NT_SIGINFO, words({signal, unmapped, address}));
}

CoreBuilder& CoreBuilder::memory(uint64_t address, std::string bytes) {
  segments_.emplace_back(address, std::move(bytes));
  return *this;
}

CoreBuilder& CoreBuilder::file(uint64_t address, uint64_t size, uint64_t offset,
                               std::string_view path) {
  file_entries_.insert(file_entries_.end(), {address, address + size, offset / page_size});
  file_names_.append(path).push_back('\0');
  return *this;
}

CoreBuilder& CoreBuilder::note(uint32_t type, std::string_view data) {
  notes_ += note_of(type, data);
  return *this;
}

std::string CoreBuilder::build() const {
  std::string notes = notes_;
  if (!file_entries_.empty()) {
    notes += note_of(
        NT_FILE, words({file_entries_.size() / 3, page_size}) + words(file_entries_) + file_names_);
  }
  // The one section header holds a count that is too large for the ELF header.
  const auto count = static_cast<uint32_t>(segments_.size() + 1);
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_CORE,
      .e_machine = static_cast<uint16_t>(arch_ == Arch::x64 ? EM_X86_64 : EM_AARCH64),
      .e_phoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Shdr),
      .e_shoff = sizeof(Elf64_Ehdr),
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = static_cast<uint16_t>(std::min<uint32_t>(count, PN_XNUM)),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = 1};
  std::string out = bytes_of(header) + bytes_of(Elf64_Shdr{.sh_info = count});
  const uint64_t data_at = out.size() + count * sizeof(Elf64_Phdr);
  out += bytes_of(Elf64_Phdr{.p_type = PT_NOTE, .p_offset = data_at, .p_filesz = notes.size()});
  std::string data = notes;
  for (const auto& [address, bytes] : segments_) {
    out += bytes_of(Elf64_Phdr{.p_type = PT_LOAD,
                               .p_offset = data_at + data.size(),
                               .p_vaddr = address,
                               .p_filesz = bytes.size(),
                               .p_memsz = bytes.size()});
    data += bytes;
  }
  return out + data;
}

}  // namespace aotscope::test

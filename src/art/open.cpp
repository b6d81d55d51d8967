#include "art/open.h"

#include <deque>

#include "art/oat_image.h"
#include "art/vdex_file.h"
#include "image/extents.h"

namespace aotscope::art {
namespace {

using ImagePtr = std::shared_ptr<const Image>;

// A file of which only the header can be shown.
class CodelessImage : public Image {
 public:
  explicit CodelessImage(Identity identity) : Image(std::move(identity)) {}

  void describe(Row& out) const override { out.add("note", identity().why_no_code); }
  void spell_name(const Method&, Text&) const override {}
  Bytes bytes_from(Rva) const override { return {}; }

 private:
  std::vector<Method> list_methods() const override { return {}; }
};

class VdexImage final : public CodelessImage, public DexHolder {
 public:
  VdexImage(Input input, VdexFile file)
      : CodelessImage({.path = input.path,
                       .kind = "vdex",
                       .os = Os::android,
                       .format_version = std::string(file.version),
                       .bytecode = Bytecode::dex,
                       .why_no_code = "a vdex file has no machine code; that is in the .odex or "
                                      ".oat file of the same name"}),
        input_(std::move(input)),
        file_(std::move(file)),
        dex_files_(file_.dex_files.begin(), file_.dex_files.end()) {}

  void describe(Row& out) const override {
    out.add("verifier_bytes", file_.verifier_bytes).add("quickening_bytes", file_.quickening_bytes);
    std::vector<Row> rows;
    dex_rows([&](const Row& row) { rows.push_back(row); });
    out.add("dex_files", std::move(rows));
  }
  void list_extents(FileExtents& out) const override {
    out.file = input_.bytes;
    for (const dex::DexFile& dex : dex_files_) out.add(dex.data(), ExtentKind::bytecode, "dex");
  }
  std::vector<Table> tables() const override {
    return {{"dex", "The dex files", [this](const RowSink& sink) { dex_rows(sink); }}};
  }

  uint32_t dex_count() const override { return static_cast<uint32_t>(file_.dex_files.size()); }
  const dex::DexFile* dex_at(uint32_t index) const override { return &dex_files_.at(index); }
  bool may_be_quickened() const override { return file_.quickening_bytes != 0; }

 private:
  void dex_rows(const RowSink& sink) const {
    for (size_t index = 0; index < file_.checksums.size(); ++index) {
      Row row;
      row.add("checksum", Hex{file_.checksums[index]}).add("inside", !file_.dex_files.empty());
      if (!file_.dex_files.empty()) describe_dex(dex_files_[index], row);
      sink(row);
    }
  }

  Input input_;
  VdexFile file_;
  std::deque<dex::DexFile> dex_files_;
};

// Reads some methods of each dex file as far as their stack maps. Throws if they make no sense.
void check_samples(const OatFile& oat) {
  constexpr unsigned most_samples = 256;
  unsigned samples = 0;
  StackMaps maps;
  oat.settings();
  for (const DexRecord& record : oat.records()) {
    for (uint32_t index = 0; index < record.class_count() && samples < most_samples; ++index) {
      const OatClass entry = oat.class_at(record, index);
      if (entry.open_ended) continue;
      entry.for_each_method([&](uint32_t, uint32_t offset) {
        if (++samples > most_samples) return;
        const MethodHeader header = read_method_header(oat, oat.code_address(offset));
        if (header.code_size == 0) return;
        decode_stack_maps({oat, header}, maps);
        if (!maps.entries.empty() && maps.entries.back().offset > header.code_size) {
          throw_damaged("a stack map lies outside its method");
        }
      });
    }
  }
}

// Vendors number their changes themselves, and most leave the layout alone.
const Version& choose_version(const ElfFile& elf, Rva header, unsigned number) {
  const std::vector<const Version*> candidates = versions_near(number);
  if (candidates[0]->number == number) return *candidates[0];
  std::string failures;
  for (const Version* version : candidates) {
    try {
      check_samples(OatFile(elf, header, *version));
      return *version;
    } catch (const Error& error) {
      failures += format("; as {:03}: {}", version->number, error.what());
    }
  }
  throw_unusable("OAT version {:03} is not known, and does not read as a known one{}", number,
                 failures);
}

ImagePtr open_oat(const Input& input, Environment environment) {
  auto elf = std::make_unique<const ElfFile>(input.bytes);
  const std::optional<Rva> header = OatFile::find_header(*elf);
  if (!header) return nullptr;
  const unsigned number = OatFile::version_number(elf->memory().from(*header, "OAT header"));
  Identity identity{.path = input.path,
                    .kind = "oat",
                    .cpu = elf->arch() ? &cpu_of(*elf->arch()) : nullptr,
                    .os = Os::android,
                    .format_version = format("{:03}", number),
                    .bytecode = Bytecode::dex};
  if (number < oldest_version) {
    identity.why_no_code = format(
        "OAT version {:03} is from before Android 6, and is not supported; {:03} is the oldest "
        "that is",
        number, oldest_version);
  } else if (identity.cpu == nullptr) {
    identity.why_no_code = format("its CPU, ELF machine {}, is not supported", elf->machine());
  }
  identity.is_unsupported = !identity.why_no_code.empty();
  if (identity.is_unsupported) return std::make_shared<CodelessImage>(std::move(identity));

  const Version& version = choose_version(*elf, *header, number);
  if (version.number != number) {
    environment.diagnostics.warn(
        input.path, format("OAT version {:03} is not known, and is read as {:03}: its tables fit "
                           "that version, but the names of thread fields may be wrong",
                           number, version.number));
  }
  identity.thread_register = thread_register(identity.cpu->arch);
  identity.entry_point_offset = version.entry_point_offset(identity.cpu->pointer_size);
  OatFile oat(*elf, *header, version);
  return std::make_shared<OatImage>(std::move(identity), input, std::move(elf), std::move(oat),
                                    environment);
}

}  // namespace

ImagePtr open(const Input& input, Environment environment) {
  if (VdexFile::has_signature(input.bytes)) {
    return std::make_shared<VdexImage>(input, VdexFile(input.bytes));
  }
  return ElfFile::has_signature(input.bytes) ? open_oat(input, environment) : nullptr;
}

}  // namespace aotscope::art

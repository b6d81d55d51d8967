#include "debuginfo/demangle.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <memory_resource>

#include <llvm/Demangle/ItaniumDemangle.h>

#include "base/limits.h"

namespace aotscope {
namespace {

namespace itanium = llvm::itanium_demangle;

// LLVM's parser recurses once or twice for each character, without a limit.
constexpr size_t longest_symbol = 4096;

// A mangled name refers back to its own parts, so each few characters can double what it spells,
// and LLVM's printer has no limit. This allocator for its parser keeps, before each node, a bound
// on the size of that node's text, so that a name is measured before it is printed.
class MeasuringAllocator {
 public:
  void reset() {}

  template <typename T, typename... Args>
  T* makeNode(Args&&... arguments) {
    constexpr uint64_t punctuation = 4;
    uint64_t size = (punctuation + ... + size_of(arguments));
    if constexpr (std::is_same_v<T, itanium::ParameterPack>) {
      longest_pack_ = std::max<uint64_t>({longest_pack_, arguments.size()...});
      size /= std::max<uint64_t>({1, arguments.size()...});  // it prints one element at a time
    } else if constexpr (std::is_same_v<T, itanium::ParameterPackExpansion> ||
                         std::is_same_v<T, itanium::SizeofParamPackExpr> ||
                         std::is_same_v<T, itanium::FoldExpr>) {
      size *= longest_pack_;
    } else if constexpr (std::is_same_v<T, itanium::ForwardTemplateReference>) {
      size = Limits::name_length / 8;  // what it stands for is not parsed yet
    }
    auto* block =
        static_cast<uint64_t*>(arena_.allocate(sizeof size + sizeof(T), alignof(uint64_t)));
    *block = std::min<uint64_t>(size, Limits::name_length);
    return new (block + 1) T(std::forward<Args>(arguments)...);
  }

  void* allocateNodeArray(size_t count) {
    return arena_.allocate(count * sizeof(void*), alignof(void*));
  }

  template <typename T>
  static uint64_t size_of(const T& part) {
    uint64_t size = 0;
    if constexpr (std::is_convertible_v<T, const itanium::Node*>) {
      const itanium::Node* node = part;
      if (node != nullptr) size = reinterpret_cast<const uint64_t*>(node)[-1];
    } else if constexpr (std::is_same_v<T, itanium::NodeArray>) {
      for (const itanium::Node* node : part) size += size_of(node);
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      size = part.size();
    }
    return size;
  }

 private:
  std::pmr::monotonic_buffer_resource arena_;
  uint64_t longest_pack_ = 1;
};

std::optional<std::string> demangle_itanium(std::string_view symbol) {
  itanium::ManglingParser<MeasuringAllocator> parser(symbol.data(), symbol.data() + symbol.size());
  const itanium::Node* root = parser.parse();
  if (root == nullptr || MeasuringAllocator::size_of(root) >= Limits::name_length) {
    return std::nullopt;
  }
  itanium::OutputBuffer out;
  root->print(out);
  const std::unique_ptr<char, decltype(&std::free)> text(out.getBuffer(), std::free);
  return std::string(std::string_view(out));
}

// "?Name@Class@Namespace@@" and a signature. Operators, templates and repeated parts stay mangled.
std::optional<std::string> demangle_microsoft(std::string_view symbol) {
  std::string name;
  for (std::string_view rest = symbol.substr(1); !rest.starts_with('@');) {
    const size_t end = rest.find('@');
    if (end == std::string_view::npos || rest[0] == '?' || (rest[0] >= '0' && rest[0] <= '9')) {
      return std::nullopt;
    }
    name = std::string(rest.substr(0, end)).append(name.empty() ? "" : "::").append(name);
    rest.remove_prefix(end + 1);
  }
  return name.empty() ? std::nullopt : std::optional(name);
}

}  // namespace

std::optional<std::string> demangle(std::string_view symbol) {
  if (symbol.size() > longest_symbol) return std::nullopt;
  if (symbol.starts_with("_Z")) return demangle_itanium(symbol);
  if (symbol.starts_with('?')) return demangle_microsoft(symbol);
  return std::nullopt;
}

}  // namespace aotscope

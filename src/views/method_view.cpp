#include "views/method_view.h"

#include "base/escape.h"
#include "base/input.h"
#include "base/parallel.h"

namespace aotscope {
namespace {

constexpr unsigned token_digits = 8;

constexpr size_t batch = 32;

// Names are spelled a batch at a time, while their tables are in the CPU's cache.
class BatchNames {
 public:
  void spell(const Image& image, std::span<const Method> methods, Diagnostics& diagnostics) {
    text_.clear();
    for (size_t i = 0; i < std::min(batch, methods.size()); ++i) {
      spell_name_or_address(image, methods[i], diagnostics, text_);
      ends_[i + 1] = text_.size();
    }
  }
  std::string_view operator[](size_t i) const {
    return text_.view().substr(ends_[i], ends_[i + 1] - ends_[i]);
  }

 private:
  Text text_;
  std::array<size_t, batch + 1> ends_{};
};

void write_list_line(const Image& image, const Method& method, std::string_view name,
                     const Palette& palette, Text& out) {
  constexpr unsigned address_digits = 8;
  constexpr size_t size_width = 7;
  out << palette.dim << "0x" << HexDigits{method.address.value, address_digits} << palette.reset;
  size_t digits = 1;
  for (uint32_t rest = method.size; rest >= 10; rest /= 10) ++digits;
  out.pad_to(out.size() + 1 + size_width - std::min(digits, size_width));
  out << method.size << "  ";
  if (method.token) {
    out << palette.dim << "0x" << HexDigits{*method.token, token_digits} << palette.reset << "  ";
  } else if (image.identity().bytecode != Bytecode::none) {
    out.pad_to(out.size() + token_digits + 4);
  }
  out << Printable{name};
  if (method.cold_size > 0) {
    out << palette.dim << "  (and " << method.cold_size << " cold bytes at "
        << Hex{method.cold_address.value} << ')' << palette.reset;
  }
  out << '\n';
}

}  // namespace

void spell_name_or_address(const Image& image, const Method& method, Diagnostics& diagnostics,
                           Text& out) {
  const size_t start = out.size();
  try {
    image.spell_name(method, out);
  } catch (const Error& error) {
    diagnostics.damage(image.identity().path,
                       error.within(format("name of the method at {:#x}", method.address.value)));
    out.truncate(start);
    spell_nameless(method, out);
  }
}

void write_method_fields(const Image& image, const Method& method, std::string_view name,
                         Text& out) {
  out << R"("address":")" << Hex{method.address.value} << R"(","size":)" << method.size;
  if (method.cold_size > 0) {
    out << R"(,"cold_address":")" << Hex{method.cold_address.value} << R"(","cold_size":)"
        << method.cold_size;
  }
  out << R"(,"name":)" << JsonString{name} << R"(,"module":)"
      << JsonString{image.module_name(method.module)};
  if (method.token && image.identity().bytecode == Bytecode::dex) {
    out << R"(,"dex_method_index":)" << *method.token;
  } else if (method.token) {
    out << R"(,"token":"0x)" << HexDigits{*method.token, token_digits} << '"';
  }
  if (method.frame_size) out << R"(,"frame_size":)" << *method.frame_size;
}

void write_method_heading(const Image& image, const Method& method, std::string_view name,
                          const Palette& palette, Text& out) {
  out << palette.heading << Printable{name} << palette.reset << palette.dim << "  ";
  if (method.token) out << "0x" << HexDigits{*method.token, token_digits} << "  ";
  out << Printable{file_name(image.identity().path)} << '+' << Hex{method.address.value} << "  "
      << method.size << (method.size == 1 ? " byte" : " bytes");
  if (method.cold_size > 0) out << ", and " << method.cold_size << " cold";
  out << palette.reset << '\n';
}

void print_methods(const Selection& selection, unsigned jobs, Diagnostics& diagnostics,
                   Output& output, const std::function<MethodPrinter()>& make_printer) {
  const Image& image = selection.image();
  const std::span<const Method> methods = selection.methods();
  print_in_order(methods.size(), batch, jobs, output, [&]() -> ItemPrinter {
    return [&, print = make_printer(), names = std::make_shared<BatchNames>()](size_t item,
                                                                               Text& out) {
      if (item % batch == 0) names->spell(image, methods.subspan(item), diagnostics);
      const Method& method = methods[item];
      const std::string_view name = (*names)[item % batch];
      const size_t start = out.size();
      try {
        print(method, name, out);
      } catch (const Error& error) {
        out.truncate(start);
        diagnostics.damage(image.identity().path, error.within(name));
      }
    };
  });
}

void print_method_list(const Selection& selection, const ViewOptions& options,
                       Diagnostics& diagnostics, Output& output) {
  print_methods(selection, options.jobs, diagnostics, output, [&]() -> MethodPrinter {
    return [&](const Method& method, std::string_view name, Text& out) {
      if (options.json) {
        write_method_fields(selection.image(), method, name, out << '{');
        out << "}\n";
      } else {
        write_list_line(selection.image(), method, name, options.palette, out);
      }
    };
  });
}

}  // namespace aotscope

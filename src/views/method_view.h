#pragma once

#include <functional>

#include "base/diagnostics.h"
#include "base/output.h"
#include "tasks/select.h"
#include "views/palette.h"

namespace aotscope {

// A method's name, or a stand-in made from its address if the name is damaged.
void spell_name_or_address(const Image& image, const Method& method, Diagnostics& diagnostics,
                           Text& out);

// The fields of `methods`, which other commands extend: no braces, and no comma at the end.
void write_method_fields(const Image& image, const Method& method, std::string_view name,
                         Text& out);

// The line above a listing: "Shop.Cart.Total(int)  0x06000012  Shop.dll+0x1e6e0  80 bytes".
void write_method_heading(const Image& image, const Method& method, std::string_view name,
                          const Palette& palette, Text& out);

using MethodPrinter = std::function<void(const Method& method, std::string_view name, Text& out)>;

// Prints each chosen method, in parallel and in order. Each thread calls make_printer once. If a
// printer throws an Error, what it wrote of that method is dropped, the damage is reported, and
// the other methods still print.
void print_methods(const Selection& selection, unsigned jobs, Diagnostics& diagnostics,
                   Output& output, const std::function<MethodPrinter()>& make_printer);

// The `methods` command's output.
void print_method_list(const Selection& selection, const ViewOptions& options,
                       Diagnostics& diagnostics, Output& output);

}  // namespace aotscope

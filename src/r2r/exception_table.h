#pragma once

#include <cstdint>
#include <vector>

#include "image/method.h"
#include "image/method_tables.h"
#include "r2r/modules.h"
#include "r2r/runtime_functions.h"

// A row for each method that has clauses, sorted by address: the method's start, and where its
// clauses are. They run up to the next row's, so one more row ends the table.

namespace aotscope::r2r {

class ExceptionTable {
 public:
  ExceptionTable(const ImageFile& file, const RuntimeFunctions& functions);

  void read(uint32_t function, const Method& method, const Modules& modules,
            std::vector<Clause>& out) const;

  // The addresses of rows at which no runtime function starts.
  const std::vector<Rva>& strays() const { return strays_; }

 private:
  const ImageFile& file_;
  Bytes rows_;
  std::vector<uint32_t> row_of_function_;  // counting from 1
  std::vector<Rva> strays_;
};

}  // namespace aotscope::r2r

#include "tasks/verify/verify.h"

#include <atomic>

#include "base/parallel.h"
#include "tasks/verify/method_checker.h"

namespace aotscope {

Verifier::Verifier(unsigned jobs) : checkers_(jobs) {}

Verifier::~Verifier() = default;

std::vector<Fault> Verifier::check(const Image& image) {
  if (!image.identity().why_no_code.empty()) return {};
  constexpr size_t batch = 64;
  const std::span<const Method> methods = image.methods();
  const auto jobs = static_cast<unsigned>(std::min(checkers_.size(), methods.size() / batch + 1));
  std::vector<std::vector<Fault>> found(jobs);
  std::atomic<size_t> next = 0;
  run_workers(jobs, [&](unsigned worker) {
    std::vector<Fault>& faults = found[worker];
    if (worker == 0) {
      try {
        image.check_tables([&](std::string_view rule, Rva address, std::string message) {
          faults.push_back({rule, address, image.method_at(address), std::move(message)});
        });
      } catch (const Error& error) {
        faults.push_back({"unreadable", {}, {}, error.what()});
      }
    }
    for (size_t first = 0; (first = next.fetch_add(batch)) < methods.size();) {
      for (size_t index = first; index < std::min(first + batch, methods.size()); ++index) {
        const bool shares_body = index > 0 && methods[index - 1].address == methods[index].address;
        if (!shares_body) checkers_[worker].check(image, methods[index], faults);
      }
    }
  });

  for (MethodChecker& checker : checkers_) checker.forget_image();

  std::vector<Fault> faults;
  for (std::vector<Fault>& some : found) std::ranges::move(some, std::back_inserter(faults));
  std::ranges::sort(faults, {}, [](const Fault& fault) {
    return std::tie(fault.address, fault.rule, fault.message);
  });
  return faults;
}

}  // namespace aotscope

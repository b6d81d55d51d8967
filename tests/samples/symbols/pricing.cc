// Native code with calls inlined two deep, a function that is not exported, and mangled names.
// The tests find lines by the marks at their ends.
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define INLINE inline __attribute__((always_inline))

namespace shop {

volatile int ledger;

struct Till {
  static INLINE void record(int amount) {
    ledger = amount;  // mark: record
  }
};

INLINE int add_tax(int price) {
  Till::record(price * 7);  // mark: add_tax
  return price + ledger;
}

static __attribute__((noinline)) int round_up(int price) {
  volatile int digits[8] = {price};
  return (digits[price & 7] + 4) / 5 * 5;
}

EXPORT int total(int price, int count) {
  const int each = add_tax(price);  // mark: total
  return round_up(each) * count;
}

}  // namespace shop

extern "C" EXPORT int checkout(int price) { return shop::total(price, 3) + shop::ledger; }

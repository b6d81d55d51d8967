#include <algorithm>
#include <csignal>
#include <random>
#include <thread>

#include <gtest/gtest.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>
#include <sys/ptrace.h>

#include "clr/assembly.h"
#include "open/file_finder.h"
#include "process/thread_stop.h"
#include "support/child.h"
#include "support/core_builder.h"
#include "support/paths.h"
#include "support/run.h"
#include "tasks/stack_groups.h"
#include "views/stack_view.h"

namespace aotscope {
namespace {

using test::aotscope;
using test::Child;
using test::contains;
using test::Json;
using test::Outcome;
using test::words;

std::string text_of(const Json& object, std::string_view key) {
  return object.has(key) ? object[key].text() : "";
}

// The names of a thread's frames, each followed by '|'.
std::string names_of(const Json& thread, std::string_view kind) {
  std::string names;
  for (const Json& frame : thread["frames"].items()) {
    if (frame["kind"].text() == kind) names += text_of(frame, "name") + "|";
  }
  return names;
}

Json find_by_name(const Json& list, std::string_view part, size_t skipped = 0) {
  for (const Json& item : list.items()) {
    if (contains(text_of(item, "name"), part) && skipped-- == 0) return item;
  }
  throw std::runtime_error(format("nothing is named {} in {}", part, list.dump()));
}

TEST(FoldRecursion, FindsTheShortestCycleThatCoversTheMost) {
  const std::array<FrameSymbol, 26> letters{};
  const auto fold = [&](std::string_view stack) {
    std::vector<const FrameSymbol*> frames;
    for (const char letter : stack) frames.push_back(&letters.at(letter - 'a'));
    std::string runs;
    for (const FrameRun& run : fold_recursion(frames)) {
      runs += format("{}{} ", stack.substr(run.first, run.length), run.repeats);
    }
    return runs;
  };
  EXPECT_EQ(fold("xaaaaaay"), "x1 a6 y1 ");
  EXPECT_EQ(fold("abababa"), "ab3 a1 ");
  EXPECT_EQ(fold("aaabaaabaaab"), "aaab3 ");
  EXPECT_EQ(fold("aab"), "aab1 ");
}

// A core of threads that stand in a module whose file is nowhere, with a chain of frame pointers.
class SyntheticCore : public testing::Test {
 protected:
  SyntheticCore() {
    core.file(0x400000, 0x1000, 0, "/no/such/lib\x1b[31m.so");
    add_thread(10, 0x400010, 1, 11);
    for (uint32_t id = 11; id <= 13; ++id) add_thread(id, 0x400020, 5);
  }

  void add_thread(uint32_t id, uint64_t ip, uint64_t depth, uint16_t signal = 0) {
    const uint64_t sp = uint64_t{id} << 32;
    std::vector<uint64_t> stack;
    for (uint64_t i = 1; i <= depth; ++i)
      stack.insert(stack.end(), {i < depth ? sp + 16 * i : 0, 0x400100});
    core.thread(id, ip, sp, sp, signal).memory(sp, words(stack));
  }

  Outcome stack(std::vector<std::string> arguments = {}) const {
    arguments.insert(arguments.begin(), {"stack", folder.add("core", core.build())});
    return aotscope(arguments);
  }

  test::CoreBuilder core;
  test::ScratchFolder folder;
};

TEST_F(SyntheticCore, TextOpensWithTheCauseAndGroupsAndFolds) {
  const Outcome outcome = stack();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(outcome.out.starts_with("Died of SIGSEGV (segmentation fault) on thread 10\n"));
  EXPECT_TRUE(contains(outcome.out, "3 threads: 11, 12, 13\n"));
  EXPECT_TRUE(contains(outcome.out,
                       "+0x100  (guessed: frame_pointer)\n       ... this frame 4 more times\n"));
  EXPECT_FALSE(contains(outcome.out + outcome.err, "\x1b"));
  EXPECT_TRUE(contains(outcome.err, "missing lib"));
  EXPECT_TRUE(contains(outcome.err, "--sysroot"));
}

TEST_F(SyntheticCore, AllAndJsonHaveEveryFrameAndFoldedCountsThreads) {
  const std::string all = stack({"--all"}).out;
  EXPECT_TRUE(contains(all, "Thread 13\n"));
  EXPECT_FALSE(contains(all, "more times"));
  const Json document = Json::parse(stack({"--json"}).out);
  EXPECT_EQ(document["threads"].items().at(3)["frames"].items().size(), 6);
  EXPECT_EQ(document["missing_files"].items().at(0)["what"].text(), "module");
  EXPECT_TRUE(contains(stack({"--folded"}).out, ".so+0x20 3\n"));
}

TEST_F(SyntheticCore, ATruncatedCorePrintsItsFramesAndExitsWithThree) {
  const std::string whole = core.build();
  const Outcome outcome =
      aotscope({"stack", folder.add("cut", whole.substr(0, whole.size() - 40))});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(contains(outcome.out, "Thread 13\n"));
  EXPECT_TRUE(contains(outcome.out, "Stopped: "));
}

TEST_F(SyntheticCore, NoChangedByteCrashesTheTask) {
  const std::string whole = core.build();
  std::mt19937 random(11);
  int walked = 0;
  for (int round = 0; round < 400; ++round) {
    std::vector<uint8_t> bytes(whole.begin(), whole.end());
    for (int i = 0; i < 4; ++i) bytes[random() % bytes.size()] = static_cast<uint8_t>(random());
    struct : Resolver {
      std::optional<Input> find(const FileRequest&) override { return std::nullopt; }
    } nothing;
    Diagnostics diagnostics;
    diagnostics.attempt("core", [&] {
      const auto debuggee =
          Debuggee::open_dump(Input::adopt("core", bytes), {nothing, diagnostics});
      StringOutput output;
      print_stacks_json(read_stacks(*debuggee, true), output);
      walked += Json::parse(output.contents).has("threads") ? 1 : 0;
    });
  }
  EXPECT_GT(walked, 300);
}

TEST_F(SyntheticCore, AFileThatOnlyItsNameMatchesIsSaidToBeUnchecked) {
  const std::string assembly = test::read_file(test::fixture("r2r/il/Shop.dll"));
  core.file(0x500000, 0x2000, 0, folder.add("Shop.dll", assembly));
  add_thread(14, 0x501000, 1);
  EXPECT_TRUE(contains(stack().err, "Shop.dll: its build is unchecked"));
  core.memory(0x500000, assembly.substr(0, 0x1000));
  EXPECT_FALSE(contains(stack().err, "Shop.dll"));
}

// As gdb and the kernel write it: only the mapping of the data is there, and the process has
// changed every relocated field in it.
TEST_F(SyntheticCore, AnAssemblyWithoutHeadersIsComparedByteForByte) {
  const std::string assembly = test::read_file(test::fixture("r2r/net10-linux-x64/Shop.dll"));
  const Input input = Input::adopt("Shop.dll", {assembly.begin(), assembly.end()});
  const PeFile pe(input.bytes);
  const Bytes data = std::ranges::find(pe.memory().segments(), ".data", &Segment::name)->bytes;
  std::vector<PeFile::BaseRelocation> relocations;
  pe.read_base_relocations(relocations);
  ASSERT_FALSE(relocations.empty());
  std::string loaded = assembly;
  for (const auto& field : relocations)
    loaded[pe.memory().try_from(field.address).file_offset() + 4] ^= 0x7f;

  core.file(0x500000, 0x100000, 0, folder.add("Shop.dll", assembly));
  add_thread(14, 0x501000, 1);
  const test::CoreBuilder without_pages = core;
  const auto warnings_with = [&](uint64_t offset, uint64_t size) {
    core = without_pages;
    core.memory(0x500000 + offset, loaded.substr(offset, size));
    return stack().err;
  };
  const uint64_t data_at = data.file_offset();
  const uint64_t code_at = data_at - 0x200;
  EXPECT_FALSE(contains(warnings_with(0x1000, assembly.size()), "build"));
  EXPECT_TRUE(contains(warnings_with(data_at, 600), "Shop.dll: its build is unchecked"));
  for (const uint64_t changed : {code_at, data_at + data.size() - 1}) {
    loaded[changed] ^= 1;
    EXPECT_TRUE(contains(warnings_with(0x1000, assembly.size()), "it is of another build"));
    loaded[changed] ^= 1;
  }
}

TEST(StackCommand, ExplainsWhatItCannotRead) {
  const test::ScratchFolder folder;
  const std::pair<std::vector<std::string>, std::string_view> cases[] = {
      {{"stack"}, "either a dump or --pid"},
      {{"stack", folder.add("empty", "")}, "empty"},
      {{"stack", folder.add("core.zst", "\x28\xb5\x2f\xfd")}, "unpack it first"},
      {{"stack", test::program_path()}, "not a dump"},
      {{"stack", "--pid", "2000000000"}, "no such process"}};
  for (const auto& [arguments, message] : cases) {
    const Outcome outcome = aotscope(arguments);
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_TRUE(contains(outcome.err, message));
  }
}

class NativeProcess : public testing::Test {
 protected:
  std::string compile(std::string_view name, const std::string& level) const {
    std::string program = folder.add(name, "");
    const Outcome outcome =
        test::run({"cc", level, "-g", "-pthread", "-Wl,--build-id", "-o", program,
                   test::source_path("tests/samples/stack/signals.c")});
    if (outcome.status != 0) throw std::runtime_error(outcome.err);
    return program;
  }

  static Json faulted_thread(const Outcome& outcome) {
    return Json::parse(outcome.out)["threads"].items().at(1);
  }

  static constexpr std::string_view expected =
      "on_fault|<signal handler "
      "called>|read_nowhere|descend|descend|descend|descend|descend|run_thread|";
  test::ScratchFolder folder;
};

TEST_F(NativeProcess, IsWalkedThroughItsAlternateStackAndThenGoesOn) {
  REQUIRE_PROGRAM("cc");
  Child child({compile("signals", "-O1")});
  ASSERT_EQ(child.read_line(), "ready");
  child.await_sleep();
  const Json thread = faulted_thread(aotscope({"stack", "--pid", child.pid(), "--json"}));
  EXPECT_TRUE(contains(names_of(thread, "native"), expected));
  EXPECT_FALSE(thread.has("stop_reason"));
  EXPECT_EQ(find_by_name(thread["frames"], "read_nowhere")["found_by"].text(), "signal");

  // It also goes on after a run that fails.
  EXPECT_NE(aotscope({"stack", "--pid", child.pid(), "-o", "/dev/full"}).status, 0);
  child.write_line("still running");
  EXPECT_EQ(child.read_line(), "still running");
}

TEST_F(NativeProcess, AThreadThatAnotherTracerHasIsNamedInAWarning) {
  REQUIRE_PROGRAM("cc");
  Child child({compile("signals", "-O1")});
  ASSERT_EQ(child.read_line(), "ready");
  child.await_sleep();
  std::set<int> others = list_threads(std::stoi(child.pid()));
  others.erase(std::stoi(child.pid()));
  ASSERT_EQ(others.size(), 1);
  // The kernel lets go of the thread when its tracer ends.
  std::thread([&] {
    ASSERT_EQ(::ptrace(PTRACE_SEIZE, *others.begin(), nullptr, nullptr), 0);
    const Outcome outcome = aotscope({"stack", "--pid", child.pid(), "--json"});
    EXPECT_EQ(Json::parse(outcome.out)["threads"].items().size(), 1);
    EXPECT_TRUE(contains(outcome.err, format("thread {} is left out", *others.begin())));
  }).join();
}

TEST_F(NativeProcess, ModuleOfAnotherBuildIsRefusedAndTheRightOneIsFoundById) {
  REQUIRE_PROGRAM("cc");
  REQUIRE_PROGRAM("gdb");
  const std::string program = compile("signals", "-O1");
  const std::string core = folder.path() + "/core";
  {
    Child child({program}, {"MALLOC_ARENA_MAX=1"});
    ASSERT_EQ(child.read_line(), "ready");
    child.await_sleep();
    test::run({"gdb", "-nx", "-batch", "-readnever", "-p", child.pid(), "-ex", "gcore " + core});
  }
  folder.add("root" + program, test::read_file(program));
  compile("signals", "-O0");

  const Outcome without = aotscope({"stack", core, "--json"});
  EXPECT_EQ(without.status, 0);
  EXPECT_TRUE(contains(without.err, "another build"));
  EXPECT_FALSE(contains(without.out, "descend"));
  const Outcome with = aotscope({"stack", core, "--json", "--sysroot", folder.path() + "/root"});
  EXPECT_TRUE(contains(names_of(faulted_thread(with), "native"), expected));
}

TEST_F(NativeProcess, BundleWithTheSameHostAndAnotherAssemblyIsRefused) {
  REQUIRE_PROGRAM("cc");
  constexpr uint64_t assembly_at = 1 << 20;
  const std::string assembly = test::read_file(test::fixture("r2r/il/Shop.dll"));
  std::string bundle =
      test::read_file(compile("host", "-O1")) + words({assembly_at + assembly.size()});
  bundle +=
      llvm::toStringRef(llvm::SHA256::hash(llvm::arrayRefFromStringRef(".net core bundle\n")));
  bundle.resize(assembly_at);
  // A manifest of version 1, with one entry.
  bundle += assembly + words({1}) + words({1}).substr(0, 4) + "\2id" +
            words({assembly_at, assembly.size()}) + "\1\10Shop.dll";
  const std::string path = folder.add("shop", bundle);
  const auto warnings_with = [&](const std::string& headers) {
    test::CoreBuilder core;
    core.file(0x400000, 0x1000, 0, path).memory(0x400000, bundle.substr(0, 0x1000));
    core.file(0x500000, 0x2000, assembly_at, path).memory(0x500000, headers);
    return aotscope({"stack", folder.add("core", core.thread(1, 0x501000, 0x700000).build())}).err;
  };
  std::string headers = assembly.substr(0, 0x200);
  EXPECT_FALSE(contains(warnings_with(headers), "build"));
  EXPECT_TRUE(contains(warnings_with(""), "shop: its build is unchecked"));
  const size_t time_stamp = headers.find("PE") + 8;
  headers[time_stamp] ^= 1;
  EXPECT_TRUE(contains(warnings_with(headers), "shop!Shop.dll: not used: it is of another build"));
}

class Bakery : public testing::Test {
 protected:
  // Returns the command that runs it.
  std::vector<std::string> build(bool ahead_of_time = false) const {
    folder.add("src/Bakery.cs", source);
    const std::string project =
        folder.add("src/Bakery.csproj",
                   test::read_file(test::source_path("tests/samples/stack/Bakery.csproj")));
    std::vector<std::string> command = {
        "dotnet", "publish", project, "-o", folder.path() + "/app", "--disable-build-servers"};
    if (ahead_of_time)
      command.emplace_back("-p:PublishAot=true;UseAppHost=true;UseCurrentRuntimeIdentifier=true");
    const Outcome outcome = test::run(command);
    if (outcome.status != 0) throw std::runtime_error(outcome.out);
    if (ahead_of_time) return {folder.path() + "/app/Bakery"};
    return {"dotnet", folder.path() + "/app/Bakery.dll"};
  }

  // Has the runtime write a dump as the program dies.
  std::string crash(const std::vector<std::string>& command, const std::string& how,
                    std::vector<std::string> variables = {}) const {
    std::string dump = folder.path() + "/dump";
    variables.insert(variables.end(),
                     {"DOTNET_DbgEnableMiniDump=1", "DOTNET_DbgMiniDumpName=" + dump,
                      "TMPDIR=" + folder.path()});
    Child child(command, variables);
    EXPECT_EQ(child.read_line(), "ready");
    child.await_sleep();
    child.write_line(how);
    child.await_exit();
    return dump;
  }

  int64_t line_of(std::string_view mark) const {
    const auto end = static_cast<ptrdiff_t>(source.find(format("// {}\n", mark)));
    return 1 + std::count(source.begin(), source.begin() + end, '\n');
  }

  static std::string variables_of(const Json& frame) {
    std::string found;
    for (const Json& root : frame["roots"].items()) {
      found += format("{}:{} ", text_of(root, "variable"),
                      text_of(root, root.has("text") ? "text" : "type"));
    }
    return found;
  }

  void expect_scenes(const Json& document) const {
    const auto frames_of = [&](std::string_view name) {
      return find_by_name(document["threads"], name)["frames"];
    };
    EXPECT_EQ(find_by_name(frames_of("kneader 2"), "Knead", 19)["module"].text(), "Bakery.dll");
    EXPECT_THROW(find_by_name(frames_of("kneader 2"), "Knead(", 20), std::runtime_error);
    EXPECT_EQ(find_by_name(frames_of("rack"), "Bakery.Rack<Loaf>.Hold")["line"].number(),
              line_of("hold"));
    EXPECT_TRUE(contains(names_of(find_by_name(document["threads"], "callback"), "managed"),
                         "Compare(int*, int*)|Bakery.Program.InCallback()|"));
    EXPECT_TRUE(
        contains(names_of(find_by_name(document["threads"], "callback"), "native"), "qsort"));

    // A catch reports for its parent, and the frame that threw is dead.
    const Json handler = find_by_name(frames_of("catch"), "InCatch");
    EXPECT_EQ(handler["funclet"].text(), "catch");
    EXPECT_EQ(handler["line"].number(), line_of("catch"));
    EXPECT_TRUE(contains(variables_of(handler), ":Bakery.Loaf"));
    EXPECT_EQ(variables_of(find_by_name(frames_of("catch"), "Burn")), "");
    EXPECT_EQ(variables_of(find_by_name(frames_of("catch"), "InCatch", 1)), "");
    // Under a filter, the parent reports for itself.
    EXPECT_EQ(find_by_name(frames_of("filter"), "InFilter")["funclet"].text(), "filter");
    EXPECT_TRUE(contains(variables_of(find_by_name(frames_of("filter"), "InFilter", 1)),
                         "spelt:Bakery.Loaf"));
    EXPECT_EQ(find_by_name(document["threads"], "filter")["exception"]["message"].text(),
              "burnt in the right oven");
  }

  const std::string source = test::read_file(test::source_path("tests/samples/stack/Bakery.cs"));
  test::ScratchFolder folder;
};

TEST_F(Bakery, IsReadWhileItRuns) {
  REQUIRE_PROGRAM("dotnet");
  Child child(build(), {"TMPDIR=" + folder.path()});
  ASSERT_EQ(child.read_line(), "ready");
  child.await_sleep();
  const Json document =
      Json::parse(aotscope({"stack", "--pid", child.pid(), "--json", "--roots"}).out);
  expect_scenes(document);
  EXPECT_EQ(find_by_name(document["threads"].items().at(0)["frames"], "Main")["line"].number(),
            line_of("read"));
  EXPECT_TRUE(contains(aotscope({"stack", "--pid", child.pid()}).out, "3 threads: "));
}

TEST_F(Bakery, CodeOfAFileThatTheRuntimeContradictsIsNotUsed) {
  REQUIRE_PROGRAM("dotnet");
  REQUIRE_PROGRAM("gdb");
  const std::string core = folder.path() + "/core";
  {
    Child child(build(), {"DOTNET_GCHeapHardLimit=4000000", "DOTNET_EnableWriteXorExecute=0",
                          "MALLOC_ARENA_MAX=1"});
    ASSERT_EQ(child.read_line(), "ready");
    child.await_sleep();
    test::run({"gdb", "-nx", "-batch", "-readnever", "-p", child.pid(), "-ex", "gcore " + core});
  }
  const Outcome right = aotscope({"stack", core});
  EXPECT_TRUE(contains(right.out, "System.Console.ReadLine"));
  EXPECT_FALSE(contains(right.err, "another build"));

  Diagnostics diagnostics;
  FileFinder finder({}, diagnostics);
  const auto debuggee = Debuggee::open_dump(core, {finder, diagnostics});
  const std::string path =
      std::ranges::find_if(debuggee->modules().list(), [](const Module& module) {
        return module.path.ends_with("/System.Console.dll");
      })->path;
  // The CLI header, with the size of the metadata, lies in a page that the core lacks.
  const clr::Assembly assembly(Input::map(path));
  const Bytes header = assembly.pe().directory_bytes(PeFile::Directory::cli_header, "CLI header");
  std::string changed = test::read_file(path);
  changed[header.file_offset() + 12] ^= 1;
  for (const std::string& other : {changed, test::read_file(path) + "longer"}) {
    folder.add("other/System.Console.dll", other);
    const Outcome wrong = aotscope({"stack", core, "--symbols", folder.path() + "/other"});
    EXPECT_TRUE(contains(wrong.err, "System.Console.dll: not used: it is of another build"));
    EXPECT_FALSE(contains(wrong.out, "System.Console.ReadLine"));
  }
}

TEST_F(Bakery, DumpsSayWhyItDied) {
  REQUIRE_PROGRAM("dotnet");
  const std::vector<std::string> command = build();
  Json document =
      Json::parse(aotscope({"stack", crash(command, "throw"), "--json", "--roots"}).out);
  expect_scenes(document);
  const Json crashed = document["threads"].items().at(0);
  EXPECT_TRUE(crashed["crashed"].flag());
  EXPECT_EQ(crashed["exception"]["message"].text(), "Cannot bake a dozen loaves");
  const Json inner = crashed["exception"]["inner"];
  EXPECT_EQ(inner["type"].text(), "System.FormatException");
  EXPECT_EQ(find_by_name(inner["frames"], "TakeOrder")["line"].number(), line_of("parse"));
  EXPECT_TRUE(contains(variables_of(find_by_name(crashed["frames"], "TakeOrder")), ":a dozen"));

  document = Json::parse(aotscope({"stack", crash(command, "fault"), "--json"}).out);
  EXPECT_EQ(document["signal"].text(), "SIGSEGV");
  EXPECT_EQ(find_by_name(document["threads"].items().at(0)["frames"], "Main")["line"].number(),
            line_of("fault"));

  EXPECT_FALSE(document.has("failure"));

  const std::string failed = aotscope({"stack", crash(command, "fail")}).out;
  EXPECT_TRUE(failed.substr(0, failed.find('\n')).ends_with(": fail fast: The oven is on fire"));

  const std::string text = aotscope({"stack", crash(command, "overflow")}).out;
  EXPECT_TRUE(contains(text.substr(0, text.find("Process")), "StackOverflowException"));
  EXPECT_TRUE(contains(text.substr(text.find("Bakery.Program.Rise(int)"), 400), "more times"));
}

TEST_F(Bakery, BuiltWithNativeAotHasItsExceptionsRootsAndCrashRecord) {
  REQUIRE_PROGRAM("dotnet");
  const std::vector<std::string> command = build(true);
  // The runtime looks for createdump beside the program.
  const std::string copy = R"sh(root=$(dirname "$(realpath "$(command -v dotnet)")")
      cp "$(find "$root/shared" -name createdump | sort -V | tail -n 1)" "$0")sh";
  ASSERT_EQ(test::run({"sh", "-c", copy, folder.path() + "/app"}).status, 0);
  const std::string dump =
      crash(command, "throw", {"DOTNET_DbgMiniDumpType=4", "DOTNET_GCHeapHardLimit=0x2000000"});
  const Json document = Json::parse(aotscope({"stack", dump, "--json", "--roots"}).out);
  EXPECT_EQ(document["failure"].text(), "unhandled exception");
  const Json exception = document["threads"].items().at(0)["exception"];
  EXPECT_EQ(exception["type"].text(), "System.InvalidOperationException");
  EXPECT_EQ(exception["message"].text(), "Cannot bake a dozen loaves");
  EXPECT_EQ(find_by_name(exception["inner"]["frames"], "TakeOrder")["line"].number(),
            line_of("parse"));

  int handlers = 0;
  for (const Json& thread : document["threads"].items()) {
    if (!contains(names_of(thread, "managed"), "InCatch")) continue;
    EXPECT_EQ(thread["exception"]["message"].text(), "burnt in the left oven");
    EXPECT_EQ(find_by_name(thread["frames"], "InCatch")["funclet"].text(), "catch");
    EXPECT_TRUE(contains(variables_of(find_by_name(thread["frames"], "InCatch")), ":Bakery.Loaf"));
    ++handlers;
  }
  EXPECT_EQ(handlers, 1);

  // A full dump holds the whole program.
  test::write_file(command.front(), "");
  const Outcome alone = aotscope({"stack", dump});
  EXPECT_EQ(alone.status, 0);
  EXPECT_TRUE(contains(alone.out, "System.InvalidOperationException: Cannot bake"));
  EXPECT_TRUE(contains(alone.out, "Bakery.Program.TakeOrder(string)"));
}

}  // namespace
}  // namespace aotscope

#include <filesystem>
#include <map>
#include <thread>

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "open/store_layout.h"
#include "support/paths.h"
#include "support/run.h"
#include "support/symbols.h"

namespace aotscope::test {
namespace {

namespace fs = std::filesystem;
using Kind = BuildKey::Kind;

constexpr Guid guid{{0xf6, 0x72, 0x7b, 0x49, 0x0a, 0x39, 0xfc, 0x44, 0x87, 0x8e, 0x5a, 0x2d, 0x63,
                     0xb6, 0xcc, 0x4b}};
constexpr const char* pdb_key = "foo.pdb/497b72f6390a44fc878e5a2d63b6cc4bFFFFFFFF/foo.pdb";

// The file asked for holds "right".
FileRequest request_for(std::string name, BuildKey key,
                        std::string needed_by = "/nowhere/Foo.dll") {
  return {.needed_by = std::move(needed_by),
          .purpose = "there are no lines",
          .names = {std::move(name)},
          .mismatch = [](const Input& file) -> std::optional<std::string> {
            if (file.bytes.chars() == "right") return std::nullopt;
            return "it is of another build";
          },
          .key = std::move(key)};
}

FileRequest pdb_request(std::string needed_by = "/nowhere/Foo.dll") {
  return request_for("Foo.pdb", BuildKey::of_portable_pdb(guid), std::move(needed_by));
}

FileRequest debug_request(std::string needed_by = "/nowhere/libfoo.so") {
  return request_for("libfoo.so.dbg", {Kind::elf_debug, "180a373d"}, std::move(needed_by));
}

std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) files.push_back(entry.path().lexically_relative(folder));
  }
  return files;
}

TEST(StoreLayout, HasTheKeysOfTheSymbolServerConventions) {
  const auto key = [](std::string name, BuildKey id) {
    return symbol_server_key(request_for(std::move(name), std::move(id))).value_or("none");
  };
  EXPECT_EQ(key("Foo.exe", BuildKey::of_pe(0x542d574e, 0xc2000)), "foo.exe/542D574Ec2000/foo.exe");
  EXPECT_EQ(key("Foo.pdb", BuildKey::of_windows_pdb(guid, 1)),
            "foo.pdb/497b72f6390a44fc878e5a2d63b6cc4b1/foo.pdb");
  EXPECT_EQ(key("Foo.pdb", BuildKey::of_portable_pdb(guid)), pdb_key);
  EXPECT_EQ(key("bar.so.dbg", {Kind::elf_debug, "180a373d6afbabf0eb1f09be1bc45bd7"}),
            "_.debug/elf-buildid-sym-180a373d6afbabf0eb1f09be1bc45bd700000000/_.debug");
  EXPECT_EQ(key("foo.dylib", {Kind::macho, "497b"}), "foo.dylib/mach-uuid-497b/foo.dylib");
}

TEST(StoreLayout, NeverMakesAPathOfAStrangeName) {
  for (const char* name : {"..", ".", "", "a/..", "a\\..", "a\nb"}) {
    EXPECT_EQ(symbol_server_key(request_for(name, BuildKey::of_pe(1, 1))), std::nullopt) << name;
  }
  EXPECT_EQ(symbol_server_key(request_for("../../a.dll", BuildKey::of_pe(1, 1))),
            "a.dll/000000011/a.dll");
  EXPECT_EQ(symbol_server_key(request_for("a.dll", {Kind::pe, "../../b"})), std::nullopt);
}

TEST(FileFinder, LooksInEveryLayout) {
  const std::pair<FileRequest (*)(std::string), const char*> cases[] = {
      {pdb_request, "app/Foo.pdb"},
      {pdb_request, "app/FOO.PDB"},
      {pdb_request, "given/foo.pdb"},
      {pdb_request, "given/Foo.pdb/497B72F6390A44FC878E5A2D63B6CC4Bffffffff/Foo.pdb"},
      {pdb_request, "given/fo/foo.pdb/497b72f6390a44fc878e5a2d63b6cc4bFFFFFFFF/foo.pdb"},
      {pdb_request, "root/Build/OBJ/foo.pdb"},
      {debug_request, "app/.debug/libfoo.so.dbg"},
      {debug_request, "given/.build-id/18/0a373d.debug"},
      {debug_request, "given/180a373d/debuginfo"},
      {debug_request, "root/usr/lib/debug/.build-id/18/0a373d.debug"},
  };
  for (const auto& [make_request, place] : cases) {
    const ScratchFolder folder;
    const std::string path = folder.add(place, "right");
    Surroundings around(
        {.symbol_paths = {folder.path() + "/given"}, .sysroot = folder.path() + "/root"});
    FileRequest request = make_request(folder.add("app/program", ""));
    request.recorded_path = "C:\\build\\obj\\Foo.pdb";
    EXPECT_EQ(around.finder.find(request).value_or(Input{}).path, path);
    EXPECT_TRUE(around.messages.empty());
  }
}

TEST(FileFinder, LooksBesideABundleAndAtTheRecordedPath) {
  const ScratchFolder folder;
  const std::string pdb = folder.add("app/Foo.pdb", "right");
  Surroundings around;
  EXPECT_TRUE(around.finder.find(pdb_request(folder.add("app/bundle", "") + "!lib/Foo.dll")));
  FileRequest request = pdb_request();
  request.recorded_path = pdb;
  EXPECT_TRUE(around.finder.find(request));
}

TEST(FileFinder, LeavesASysrootOnlyForAFileWhoseIdIsChecked) {
  const ScratchFolder folder;
  Surroundings around({.sysroot = folder.path() + "/root"});
  FileRequest request = pdb_request();
  request.recorded_path = folder.add("app/Foo.pdb", "right");
  EXPECT_TRUE(around.finder.find(request));
  request.key = {};
  EXPECT_FALSE(around.finder.find(request));
}

TEST(FileFinder, PassesOverAnotherBuildForAFileOfAnyName) {
  const ScratchFolder folder;
  folder.add("Foo.pdb", "wrong");
  const std::string renamed = folder.add("kept/v2.symbols", "right");
  Surroundings around({.symbol_paths = {renamed}});
  EXPECT_EQ(around.finder.find(pdb_request(folder.add("Foo.dll", ""))).value_or(Input{}).path,
            renamed);
  EXPECT_TRUE(around.messages.empty());
}

TEST(FileFinder, WarnsOnceOfWhereItLookedOrWhatItRefused) {
  const ScratchFolder folder;
  Surroundings around({.symbol_paths = {"/nowhere/else"}});
  FileRequest request = pdb_request(folder.add("Foo.dll", ""));
  ASSERT_EQ(::mkfifo((folder.path() + "/pipe").c_str(), 0600), 0);
  request.recorded_path = folder.path() + "/pipe";
  EXPECT_FALSE(around.finder.find(request));
  EXPECT_FALSE(around.finder.find(request));
  ASSERT_EQ(around.messages.size(), 1U);
  EXPECT_TRUE(contains(around.messages[0],
                       "Foo.pdb was not found in " + folder.path() + " or /nowhere/else or at "));
  EXPECT_TRUE(contains(around.messages[0], "--symbols or --symbol-server"));

  const std::string wrong = folder.add("Foo.pdb", "wrong");
  EXPECT_FALSE(around.finder.find(request));
  EXPECT_TRUE(contains(around.messages.at(1), wrong + " was not used: it is of another build"));
}

TEST(FileFinder, ReadsASourceWithoutAChecksumOnlyUnderAMappedFolder) {
  const ScratchFolder folder;
  const std::string secret = folder.add("secret", "text");
  folder.add("checkout/lib/A.cs", "text");
  Surroundings around({.source_maps = {"C:\\src=" + folder.path() + "/checkout",
                                       "/_/=" + folder.path() + "/checkout"}});
  const auto finds = [&](const std::string& path) {
    return around.finder.find_source({.recorded_path = path}).has_value();
  };
  EXPECT_TRUE(finds("c:\\SRC\\Lib\\a.cs"));
  EXPECT_TRUE(finds("/_/lib/A.cs"));
  EXPECT_FALSE(finds("/_lib/A.cs"));
  EXPECT_FALSE(finds("/_/../secret"));
  EXPECT_FALSE(finds(secret));
}

TEST(FileFinder, RefusesMalformedOptions) {
  EXPECT_THROW(Surroundings({.source_maps = {"/src"}}), Error);
  EXPECT_THROW(Surroundings({.symbol_servers = {"file:///symbols"}}), Error);
}

// Answers each path with prepared bytes, on a loopback port.
class SymbolServer : public testing::Test {
 protected:
  static constexpr const char* silence = "";

  void SetUp() override {
    ::setenv("no_proxy", "*", 1);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    ASSERT_EQ(::bind(listener_, generic, size), 0);
    ASSERT_EQ(::listen(listener_, 8), 0);
    ASSERT_EQ(::getsockname(listener_, generic, &size), 0);
    host = format("127.0.0.1:{}", ntohs(address.sin_port));
    options = {.symbol_servers = {"http://" + host + "/"},
               .sysroot = scratch.path(),
               .cache_folder = cache};
    thread_ = std::thread([this] { serve(); });
  }

  void TearDown() override {
    ::shutdown(listener_, SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
    ::close(listener_);
  }

  static std::string reply(int status, const std::string& body, const std::string& headers = "") {
    return format("HTTP/1.1 {} X\r\nConnection: close\r\n{}Content-Length: {}\r\n\r\n{}", status,
                  headers, body.size(), body);
  }

  void answer(const std::string& path, std::string bytes) {
    const std::lock_guard lock(mutex_);
    replies_["/" + path] = std::move(bytes);
  }

  std::vector<std::string> requests() {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

  // The warning of a search that must fail and leave nothing behind.
  std::string failure() {
    Surroundings around(options);
    EXPECT_FALSE(around.finder.find(pdb_request()));
    EXPECT_TRUE(files_under(scratch.path()).empty());
    EXPECT_EQ(around.messages.size(), 1U);
    return around.messages.at(0);
  }

  ScratchFolder scratch;
  std::string cache = scratch.path() + "/cache";
  std::string host;
  SearchOptions options;

 private:
  void serve() {
    for (int client = 0; (client = ::accept(listener_, nullptr, nullptr)) >= 0; ::close(client)) {
      std::string request;
      for (char byte = 0; !request.ends_with("\r\n\r\n") && ::read(client, &byte, 1) == 1;)
        request += byte;
      std::unique_lock lock(mutex_);
      requests_.push_back(request);
      const auto known = replies_.find(request.substr(4, request.find(' ', 4) - 4));
      const std::string bytes = known == replies_.end() ? reply(404, "no") : known->second;
      lock.unlock();
      ::send(client, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (char byte = 0; bytes == silence)
        ::recv(client, &byte, 1, 0);  // until the client gives up
    }
  }

  int listener_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::thread thread_;
  std::mutex mutex_;
  std::map<std::string, std::string> replies_;
  std::vector<std::string> requests_;
};

TEST_F(SymbolServer, IsAskedOnceAndThenTheCacheIs) {
  answer(pdb_key, reply(200, "right"));
  std::vector<std::string> progress;
  options.on_progress = [&](const DownloadProgress& now) {
    progress.push_back(format("{} {}/{} {}", now.name, now.received, now.total, now.finished));
  };
  FileRequest request = pdb_request();
  request.key.checksum = "SHA256:00ff";
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(Surroundings(options).finder.find(request).value_or(Input{}).bytes.chars(), "right");
  }
  ASSERT_EQ(requests().size(), 1U);
  EXPECT_TRUE(contains(requests()[0], "\r\nSymbolChecksum: SHA256:00ff\r\n"));
  EXPECT_EQ(files_under(cache), std::vector<std::string>{pdb_key});
  EXPECT_EQ(progress, (std::vector<std::string>{"Foo.pdb 5/5 false", "Foo.pdb 5/5 true"}));
}

TEST_F(SymbolServer, IsNotAskedForAFileOnDisk) {
  scratch.add("app/Foo.pdb", "right");
  EXPECT_TRUE(Surroundings(options).finder.find(pdb_request(scratch.add("app/Foo.dll", ""))));
  EXPECT_TRUE(requests().empty());
}

TEST_F(SymbolServer, MaySpeakDebuginfod) {
  answer("buildid/180a373d/debuginfo", reply(200, "right"));
  EXPECT_TRUE(Surroundings(options).finder.find(debug_request()));
}

TEST_F(SymbolServer, GetsNamesEncoded) {
  answer("a%20b%3F.dll/000000011/a%20b%3F.dll", reply(200, "right"));
  EXPECT_TRUE(
      Surroundings(options).finder.find(request_for("..\\A b?.dll", BuildKey::of_pe(1, 1))));
  EXPECT_EQ(files_under(scratch.path()),
            std::vector<std::string>{"cache/a b?.dll/000000011/a b?.dll"});
}

TEST_F(SymbolServer, ThatFailsIsFollowedByTheNext) {
  answer(format("wrong/{}", pdb_key), reply(200, "wrong"));
  answer(format("moved/{}", pdb_key), reply(302, "", "Location: /blob\r\n"));
  answer("blob", reply(200, "right"));
  options.symbol_servers = {"http://" + host + "/empty", "http://" + host + "/wrong",
                            "http://" + host + "/moved"};
  Surroundings around(options);
  EXPECT_TRUE(around.finder.find(pdb_request()));
  EXPECT_TRUE(around.messages.empty());
}

TEST_F(SymbolServer, HasEachFailureExplained) {
  const ScratchFolder elsewhere;
  const std::pair<std::string, const char*> cases[] = {
      {reply(404, ""), "does not have it"},
      {reply(503, "right"), "status 503"},
      {reply(206, "right"), "status 206"},
      {reply(200, "wrong"), "was not used: it is of another build"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nright", "cut short"},
      {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nright\r\n", "cut short"},
      {reply(200, std::string(101, 'x')), "more than 100 bytes"},
      {"HTTP/1.1 200 OK\r\n\r\n" + std::string(101, 'x'), "more than 100 bytes"},
      {reply(302, "", format("Location: /{}\r\n", pdb_key)), "redirects"},
      {reply(302, "", format("Location: file://{}\r\n", elsewhere.add("a", "right"))),
       "http and https"},
  };
  options.download_limit = 100;
  for (const auto& [bytes, explanation] : cases) {
    answer(pdb_key, bytes);
    EXPECT_TRUE(contains(failure(), explanation));
  }
}

TEST_F(SymbolServer, KeepsItsPasswordOutOfMessages) {
  options.symbol_servers = {"http://user:hunter2@" + host};
  EXPECT_TRUE(contains(failure(), "; http://" + host + " does not have it"));
}

TEST_F(SymbolServer, ThatIsSilentIsWaitedForOnce) {
  answer(pdb_key, silence);
  options.timeout_seconds = 1;
  Surroundings around(options);
  EXPECT_FALSE(around.finder.find(pdb_request()));
  EXPECT_FALSE(around.finder.find(debug_request()));
  EXPECT_TRUE(contains(around.messages.at(1), "no answer for 1 s"));
  EXPECT_EQ(requests().size(), 1U);
}

TEST_F(SymbolServer, ReplacesADamagedFileInTheCache) {
  answer(pdb_key, reply(200, "right"));
  const std::string path = scratch.add(format("cache/{}", pdb_key), "rig");
  EXPECT_TRUE(Surroundings(options).finder.find(pdb_request()));
  EXPECT_EQ(read_file(path), "right");
}

TEST_F(SymbolServer, WorksWithACacheThatCannotBeWritten) {
  answer(pdb_key, reply(200, "right"));
  scratch.add("cache", "a file, which stops even root");
  Surroundings around(options);
  EXPECT_EQ(around.finder.find(pdb_request()).value_or(Input{}).bytes.chars(), "right");
  EXPECT_TRUE(contains(around.messages.at(0), "downloads are not kept"));
}

TEST_F(SymbolServer, ServesRunsThatShareACache) {
  answer(pdb_key, reply(200, "right"));
  std::vector<std::jthread> runs;
  for (int run = 0; run < 4; ++run) {
    runs.emplace_back([&] {
      Surroundings around(options);
      EXPECT_TRUE(around.finder.find(pdb_request()));
      EXPECT_TRUE(around.messages.empty());
    });
  }
  runs.clear();
  EXPECT_EQ(files_under(cache), std::vector<std::string>{pdb_key});
}

}  // namespace
}  // namespace aotscope::test

# Short cuts over the CMake presets. On Debian, the targets first install what they lack.

CORPUS ?=
IMAGE ?= $(lastword $(wildcard /usr/*/dotnet/shared/Microsoft.NETCore.App/*/System.Private.CoreLib.dll))
SAMPLE := tests/fixtures/r2r/net10-linux-x64-embedded/Shop.dll

.PHONY: all demo test sanitize lint format bench microbench clean configure

all: configure
	cmake --build --preset release --target aotscope

demo: all
	build/aotscope disasm $(SAMPLE) 'Total(IPriced'

test: configure
	tools/install-packages test
	cmake --build --preset release
	ctest --preset release --parallel $$(nproc) --no-tests=error

sanitize:
	tools/install-packages build test sanitize
	cmake --preset sanitize --log-level=WARNING
	cmake --build --preset sanitize
	ctest --preset sanitize --parallel $$(nproc) --no-tests=error

lint: configure
	tools/install-packages lint
	tools/lint

format:
	tools/install-packages lint
	git ls-files '*.h' '*.cpp' '*.c' | xargs clang-format-19 -i

bench: configure
	tools/install-packages test bench
	cmake --build --preset release --target aotscope
	python3 bench/run.py $(if $(CORPUS),--corpus $(CORPUS)) $(SUITES)

microbench: configure
	cmake --build --preset release --target benchmarks
	build/code_map_bench $(IMAGE)
	build/live_query $(IMAGE) $(PEER)

clean:
	rm -rf build

configure:
	tools/install-packages build
	@test -f build/build.ninja || cmake --preset release --log-level=WARNING

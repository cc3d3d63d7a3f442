# Release archives: `goreleaser release --clean` on a tag, or with --snapshot to try it.
#
# DuckDB needs cgo, so each target needs its own C and C++ compilers. On Debian or
# Ubuntu for x86-64 they are in g++ and g++-aarch64-linux-gnu. macOS archives are
# built on a Mac, and only there.
version: 2
project_name: contend

builds:
  - id: linux
    main: ./cmd/contend
    skip: '{{ ne .Runtime.Goos "linux" }}'
    goos: [linux]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    # --version comes from the tag, which the Go tool records by itself.
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    env:
      - CGO_ENABLED=1
      - CC={{ if eq .Arch "arm64" }}aarch64{{ else }}x86_64{{ end }}-linux-gnu-gcc
      - CXX={{ if eq .Arch "arm64" }}aarch64{{ else }}x86_64{{ end }}-linux-gnu-g++

  - id: darwin
    main: ./cmd/contend
    skip: '{{ ne .Runtime.Goos "darwin" }}'
    goos: [darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    env: [CGO_ENABLED=1]

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files: [README.md, docs]

checksum:
  name_template: checksums_{{ .Runtime.Goos }}.txt

# `goreleaser release --snapshot --clean` builds everything into dist/ and publishes nothing.
version: 2
project_name: sluice

builds:
  - main: ./cmd/sluice
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [README*, docs, examples/policy.yaml]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Rate-limiter server that speaks the Redis protocol
    homepage: https://github.com/sluice/sluice
    maintainer: The Sluice maintainers
    section: net
    dependencies: [init-system-helpers, passwd]
    mtime: "{{ .CommitDate }}"
    contents:
      - src: deploy/systemd/sluice.service
        dst: /lib/systemd/system/sluice.service
        file_info: {mode: 0644}
      - src: deploy/systemd/sluice.env
        dst: /etc/sluice/sluice.env
        type: config|noreplace
        file_info: {mode: 0644}
      - src: examples/policy.yaml
        dst: /usr/share/doc/sluice/examples/policy.yaml
        file_info: {mode: 0644}
    scripts:
      postinstall: deploy/debian/postinst
      preremove: deploy/debian/prerm
      postremove: deploy/debian/postrm

checksum:
  name_template: checksums.txt

release:
  draft: true

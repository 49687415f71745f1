"""Cross-builds gpuleak, and runs it on an arm64 kernel under QEMU."""

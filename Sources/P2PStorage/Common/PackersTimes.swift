import P2PSystem

extension Timestamp {
  /// Whether packers give this time to every version of a file, so that it says nothing about the contents. Those of
  /// Nix, ZIP, Yarn and npm lie before 1990; the others are of Bazel's tar files, of Cargo, and of Bazel's ZIP files.
  package var isFixedByPackers: Bool {
    nanoseconds == 0 && (seconds < 631_152_000 || [946_684_800, 1_153_704_088, 1_262_304_000].contains(seconds))
  }
}

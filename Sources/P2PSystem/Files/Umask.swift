extension Machine {
  /// The call of that name would change it for a moment, under the other threads. Without `/proc` it is taken as
  /// one that lets no other user write.
  package static var umask: UInt16 {
    let status =
      (try? LinuxHandle.workingFolder.open("/proc/self/status", .read(following: true)).read(256, at: 0)) ?? []
    let line = status.split(separator: .newline).first { $0.starts(with: "Umask:".utf8) }
    return line.flatMap { UInt16(String(decoding: $0.suffix(4), as: UTF8.self), radix: 8) } ?? 0o022
  }
}

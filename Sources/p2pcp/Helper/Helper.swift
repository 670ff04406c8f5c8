import P2PCodec
import P2PStorage
import P2PSystem
import P2PWire
import PeerTransfer

/// The static p2pcp that is sent to an ssh peer which has none of its own.
final class Helper: Sendable {
  static let own = Result { () throws(Failure) in try Helper() }

  /// As `uname -sm` names those on which it runs.
  let system: String
  /// SHA-256, in hex.
  let digest: String
  private let path: BytePath
  private let file: any Handle
  private let size: Int
  /// By whether they are packed. Any number of peers share them.
  private let contents = Locked<[Bool: [UInt8]]>([:])

  private static let largest = 1 << 28
  /// By their numbers in an ELF header.
  private static let processors: [UInt8: String] = [62: "x86_64", 183: "aarch64"]

  private init() throws(Failure) {
    let program: BytePath = "/proc/self/exe"
    let installed = ((try? program.resolved()) ?? program).folder.appending("../libexec/p2pcp/p2pcp")
    path = Machine.environment("P2PCP_HELPER") ?? (Machine.isStatic ? program : installed)
    do {
      file = try LinuxHandle.workingFolder.open(path, .read(following: true))
      let (status, header) = (try file.status(), try file.read(20, at: 0))
      guard header.count == 20, header.starts(with: "\u{7f}ELF".utf8), status.size <= Self.largest,
        let processor = Self.processors[header[18]]
      else { throw SystemError.notAProgram }
      (system, size) = ("Linux " + processor, Int(status.size))
      digest = try Self.digest(of: file, status).hex
    } catch {
      throw Failure(
        .configuration, "there is no helper to send, since \"\(path)\" cannot be used: \(error)",
        hint: "`make static` builds it, and P2PCP_HELPER names another. Or install p2pcp there.")
    }
  }

  /// It is remembered, since to work it out takes longer than to send a small file.
  private static func digest(of file: any Handle, _ status: FileStatus) throws -> [UInt8] {
    let cache = SlotCache()
    let keys = [0, 1].map { Checksum(of: status.versionKey.bytes + "helper \($0)".utf8) }
    let known = keys.compactMap { cache[$0] }.flatMap { Checksum(high: $0, low: $1).bytes }
    guard known.count < 32 else { return known }
    let hash = SHA256()
    try file.read(Int(status.size), at: 0).withUnsafeBytes(hash.update)
    let digest = hash.finish()
    for (key, half) in zip(keys, [digest.first, digest.second]) { cache[key] = (half.high, half.low) }
    return digest.bytes
  }

  /// As it is, or as gzip packs it. It blocks.
  func bytes(packed: Bool) throws -> [UInt8] {
    try contents.withLock { contents in
      if let known = contents[packed] { return known }
      let bytes = try packed ? pack() : file.read(size, at: 0)
      contents[packed] = bytes
      return bytes
    }
  }

  private func pack() throws -> [UInt8] {
    var (reading, writing): (Descriptor, Descriptor?) = try Descriptor.pipe()
    let gzip = try ChildProcess(["gzip", "-c"], input: Descriptor(reading: path), output: writing.take())
    let buffer = Buffer(size: size + (1 << 20))
    let count = try reading.fill(buffer.bytes)
    guard try gzip.status.wait() == 0 else { throw Failure(.other, "gzip cannot pack \"\(path)\"") }
    return Array(buffer.prefix(count))
  }
}

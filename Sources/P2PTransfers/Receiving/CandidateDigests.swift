import P2PStorage
import P2PSystem
import P2PWire

/// Tells which of several files of one size and time is the one that was renamed, and reads each at most once.
struct CandidateDigests {
  typealias Reading = (LocalCopy) throws -> Digest?

  /// By version. Nil inside for a file that cannot be read.
  private var known: [Checksum: Digest?] = [:]
  /// How many more files may be read in vain.
  private var allowance = 0

  private static let (capacity, readingsPerSearch) = (1 << 14, 32)

  mutating func digest(of file: LocalCopy, reading read: Reading) throws -> Digest? {
    if let digest = known[file.status.versionKey] { return digest }
    if known.count == Self.capacity { known = [:] }
    let digest = try read(file)
    known[file.status.versionKey] = .some(digest)
    return digest
  }

  mutating func find(_ wanted: Digest, among files: [LocalCopy], reading read: Reading) throws -> LocalCopy? {
    guard !files.isEmpty else { return nil }
    allowance = min(allowance + Self.readingsPerSearch, Self.capacity)
    if let file = files.first(where: { known[$0.status.versionKey] == wanted }) { return file }
    for file in files where allowance > 0 && known[file.status.versionKey] == nil {
      allowance -= 1
      if try digest(of: file, reading: read) == wanted { return file }
    }
    return nil
  }
}

import P2PStorage
import P2PSystem
import P2PWire

/// Tells which of several files of one size and time is the one that was renamed, and reads each at most once.
struct CandidateDigests {
  typealias Reading = (LocalCopy) throws -> Digest?

  /// The digest is nil for a file that cannot be read.
  private var known: [FileIdentity: (changed: Timestamp, digest: Digest?)] = [:]
  /// How many more files may be read in vain.
  private var allowance = 4

  private static let capacity = 1 << 14
  /// One renamed file is a sign of more.
  private static let readings = (perSearch: 4, perFind: 32)

  mutating func digest(of file: LocalCopy, reading read: Reading) throws -> Digest? {
    if let digest = self[file] { return digest }
    if known.count == Self.capacity { known = [:] }
    let digest = try read(file)
    known[file.status.identity] = (file.status.changed, digest)
    return digest
  }

  mutating func find(_ wanted: Digest, among files: [LocalCopy], reading read: Reading) throws -> LocalCopy? {
    var found = files.first { self[$0] == wanted }
    allowance = min(allowance + Self.readings.perSearch, files.count + Self.readings.perSearch)
    for file in files where found == nil && allowance > 0 && self[file] == nil {
      allowance -= 1
      if try digest(of: file, reading: read) == wanted { found = file }
    }
    if found != nil { allowance += Self.readings.perFind }
    return found
  }

  private subscript(file: LocalCopy) -> Digest?? {
    known[file.status.identity].flatMap { $0.changed == file.status.changed ? .some($0.digest) : nil }
  }
}

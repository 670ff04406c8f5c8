import P2PCodec
import P2PSystem
import P2PWire

/// Paths under the working folder, in the order of a walk. It takes little more memory than their text.
package struct PathList: Sendable {
  private typealias Key = ArraySlice<UInt8>

  /// A path that is not under the working folder, for `check` to refuse.
  private var stray: BytePath?
  private let keys: SortedStrings

  package init(_ paths: some Sequence<BytePath>) {
    var keys = SortedStrings.Builder()
    for path in paths {
      guard let names = path.names, !path.isEmpty else {
        stray = path
        break
      }
      // With the slash as the lowest byte, what lies in a folder follows the folder at once.
      keys.append(BytePath(names).bytes.map { $0 == .slash ? 1 : $0 < .slash ? $0 + 1 : $0 })
    }
    self.keys = SortedStrings(keys)
  }

  package func check() throws {
    guard let stray else { return }
    throw Fault(
      .invalidArgument, "the listed path \"\(stray)\" is not under the current folder",
      hint: "List relative paths without \"..\", in parts of at most \(Name.longest) bytes.")
  }

  package var isEmpty: Bool { keys.count == 0 }

  var checksum: Checksum {
    let checksum = RunningChecksum()
    for key in keys(keeping: { $0 }) { (key + [0]).withUnsafeBytes(checksum.update) }
    return checksum.value
  }

  /// Each path once, without those that a listed folder brings anyway.
  package var sources: some Sequence<Source> { keys(keeping: { $0 }).lazy.map { Source(listed: Self.names(in: $0)) } }

  /// The first name of the paths, each once.
  package var topNames: some Sequence<Name> {
    keys(keeping: { $0.prefix { $0 != 1 } }).lazy.compactMap { Self.names(in: $0).first }
  }

  private func keys(keeping part: @escaping (Key) -> Key) -> some Sequence<Key> {
    sequence(state: 0) { [keys] (index: inout Int) -> Key? in
      guard index < keys.count else { return nil }
      let key = part(keys[index])
      func isCovered(_ other: Key) -> Bool {
        key.isEmpty || other.starts(with: key) && other.dropFirst(key.count).first ?? 1 == 1
      }
      repeat { index += 1 } while index < keys.count && isCovered(keys[index])
      return key
    }
  }

  private static func names(in key: Key) -> [Name] {
    key.split(separator: 1).compactMap { Name(BytePath($0.map { $0 <= .slash ? $0 - 1 : $0 })) }
  }
}

import P2PSystem

/// A folder's names, each batch sorted so that like files meet in a chunk.
///
/// It reads one batch ahead, so that a folder of ordinary size is closed before the walk goes down from it.
struct FolderReader {
  private var handle: (any Handle)?
  private var names: [Name] = []
  private var ahead: [Name]

  init(_ handle: any Handle) throws {
    ahead = try handle.nextNames()
    self.handle = handle
  }

  /// Only these, whether they are there or not.
  init(names: [Name]) { ahead = names }

  mutating func next() throws -> Name? {
    if names.isEmpty, !ahead.isEmpty {
      names = ahead.sorted(by: >)
      ahead = try handle?.nextNames() ?? []
      if ahead.isEmpty { handle = nil }
    }
    return names.popLast()
  }
}

import P2PSystem
import TestSupport
import Testing

/// A file or folder as it is on the disk, with all that a copy must keep. Names are compared as bytes.
struct Tree: Equatable {
  struct Item: Equatable, CustomStringConvertible {
    let kind: FileStatus.Kind
    let mode: UInt16
    let modified: Timestamp
    /// A file's bytes, or a link's target.
    let contents: [UInt8]

    var description: String {
      "\(kind) \(String(mode, radix: 8)) \(modified), \(contents.count) bytes: \(printable(contents.prefix(40)))"
    }
  }

  /// By path from the root, which is the empty path.
  var items: [BytePath: Item] = [:]

  init(_ root: some Argument) throws { try add(root.word, in: LinuxHandle.workingFolder, as: "") }

  /// All below the root, sorted.
  var paths: [String] { items.keys.filter { !$0.isEmpty }.map(\.description).sorted() }

  /// What the tool keeps of unfinished transfers.
  var leftovers: [String] { paths.filter { $0.hasPrefix(".p2pcp") || $0.contains("/.p2pcp") } }

  func differences(from other: Tree) -> [String] {
    Set(items.keys).union(other.items.keys).filter { items[$0] != other.items[$0] }
      .map { "\"\($0)\": \(items[$0]?.description ?? "missing") is not \(other.items[$0]?.description ?? "missing")" }
      .sorted()
  }

  private mutating func add(_ name: BytePath, in parent: any Handle, as path: BytePath) throws {
    guard let status = try parent.status(of: name) else { throw TestFailure("\(name) does not exist") }
    var contents: [UInt8] = []
    switch status.kind {
    case .file: contents = try parent.open(name, .read(following: false)).read(Int(status.size), at: 0)
    case .link: contents = Array(try parent.readLink(name).bytes)
    case .special: break
    case .folder:
      let folder = try parent.open(name, .folder(following: false))
      try folder.forEachName { name in
        let inner = path.appending(name.path)
        do { try add(name.path, in: folder, as: inner) } catch {
          // A receiver that is still running may be clearing its stage.
          guard inner.components.contains(".p2pcp"), try folder.status(of: name.path) == nil else { throw error }
        }
      }
    }
    items[path] = Item(kind: status.kind, mode: status.mode, modified: status.modified, contents: contents)
  }
}

func expectSame(_ copy: some Argument, as source: some Argument, at place: SourceLocation = #_sourceLocation) throws {
  let differences = Array(try Tree(copy).differences(from: Tree(source)).prefix(10))
  #expect(differences.isEmpty, "\(copy) is no copy of \(source)", sourceLocation: place)
}

extension Site {
  /// That `inbox` holds an exact copy of `source` under `name`, by default the same one.
  func expectCopy(of source: String, as name: String? = nil, at place: SourceLocation = #_sourceLocation) throws {
    try expectSame(files["inbox/" + (name ?? source)], as: files[source], at: place)
  }

  /// The sorted paths of all in `inbox`, unfinished things included.
  func inbox() throws -> [String] { try Tree(files["inbox"]).paths }
}

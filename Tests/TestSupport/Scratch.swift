import Foundation
import P2PSystem

/// A folder of a test's own, removed with all it holds soon after the last reference goes.
package final class Scratch: Sendable {
  package let path: String

  package init(in folder: String = NSTemporaryDirectory()) throws {
    // Short, because the path of a Unix socket inside it may have only 107 bytes.
    var template = Array((folder as NSString).appendingPathComponent("p2pcp-XXXXXX").utf8CString)
    guard mkdtemp(&template) != nil else { throw SystemError(errno) }
    path = BytePath(cString: template).description
  }

  deinit {
    Cleanup.start { [path] in
      // A program that has just been killed may still make a file.
      for _ in 0..<5 {
        if (try? Self.removeTree(BytePath(path), in: LinuxHandle.workingFolder)) != nil { return }
        Machine.sleep(.milliseconds(100))
      }
    }
  }

  /// The absolute path of something inside, which need not exist.
  package subscript(relative: String) -> String { path + "/" + relative }

  package func open() throws -> any Handle {
    try LinuxHandle.workingFolder.open(BytePath(path), .folder(following: true))
  }

  /// Writes a file, with the folders above it, and returns its absolute path.
  @discardableResult
  package func write(_ relative: String, _ bytes: [UInt8]) throws -> String {
    let file = URL(filePath: self[relative])
    try FileManager.default.createDirectory(at: file.deletingLastPathComponent(), withIntermediateDirectories: true)
    try Data(bytes).write(to: file)
    return self[relative]
  }

  @discardableResult
  package func write(_ relative: String, _ text: String) throws -> String { try write(relative, Array(text.utf8)) }

  /// Makes a folder, with those above it, and returns its absolute path.
  @discardableResult
  package func makeFolder(_ relative: String) throws -> String {
    try FileManager.default.createDirectory(atPath: self[relative], withIntermediateDirectories: true)
    return self[relative]
  }

  package func read(_ relative: String) throws -> [UInt8] { Array(try Data(contentsOf: URL(filePath: self[relative]))) }
  package func text(_ relative: String) throws -> String { String(decoding: try read(relative), as: UTF8.self) }
  package func exists(_ relative: String) -> Bool { (try? open().status(of: BytePath(relative))) != nil }

  /// `FileManager` would stop at a name that is not UTF-8, a path past `PATH_MAX` or a read-only folder.
  private static func removeTree(_ name: BytePath, in parent: any Handle) throws {
    guard try parent.status(of: name)?.kind == .folder else { return try parent.remove(name) }
    let folder = try parent.open(name, .folder(following: false))
    try folder.setMode(0o700)
    try folder.forEachName { try? removeTree($0.path, in: folder) }
    try parent.remove(name, isFolder: true)
  }
}

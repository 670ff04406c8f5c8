import P2PSystem
import P2PWire

/// A secret that several machines share in place of pairing. Its file holds 64 hex digits and nothing else.
///
/// A later format will start with the word `p2pcp`.
package struct KeyFile: Sendable {
  private static let largest = 4096

  package let key: [UInt8]

  package init() { key = Machine.randomBytes(32) }

  package init?(key: [UInt8]) {
    guard key.count == 32 else { return nil }
    self.key = key
  }

  /// The path may be a link, or a pipe such as the shell's `<(…)`.
  package init(contentsOf path: BytePath) throws {
    let text: [UInt8]
    do {
      text = try Self.read(path)
    } catch {
      throw SecurityError("cannot read the key file \(path): \(error)", hint: error == .notFound ? Hint.makeKey : nil)
    }
    try self.init(text: text, subject: "the key file \(path)")
  }

  package init(text: [UInt8], subject: String = "the key file") throws {
    func refusal(_ cause: String) -> SecurityError { SecurityError("\(subject) \(cause)", hint: Hint.makeKey) }
    let words = try TextLines(text, subject: subject).flatMap {
      String(decoding: $0.text, as: UTF8.self).lowercased().split { $0.isBlank }
    }
    if words.first == "p2pcp" {
      let isOtherFile = words.dropFirst().first.map { $0 == Identity.format.kind || $0 == PeerList.format.kind }
      throw isOtherFile == true ? refusal("is p2pcp's \(words[1]) file, not a shared key") : .newer(subject)
    }
    let digits = words.joined()
    guard text.count <= Self.largest else { throw refusal("is too large to be a key") }
    guard !digits.isEmpty else { throw refusal("is empty") }
    guard digits.allSatisfy({ $0.isASCII && $0.isHexDigit }) else { throw refusal("holds more than hex digits") }
    guard digits.count == 64, let key = [UInt8](hex: digits) else {
      throw refusal("has \(digits.count) hex digits instead of 64")
    }
    self.key = key
  }

  package var hex: String { key.hex }

  /// Makes a private file and flushes it. Whatever has the name already, even a dangling link, is left alone.
  package func write(toNew path: BytePath) throws {
    do {
      try path.createPrivateFile(holding: Array((hex + "\n").utf8))
    } catch let error as SystemError where error == .exists {
      throw SecurityError("\(path) exists already", hint: "A key is never overwritten: choose another name.")
    } catch {
      throw SecurityError("cannot write the key file \(path): \(error)")
    }
    // A folder may allow new files and yet not be readable, and then it cannot be flushed.
    try? path.flushName()
  }

  /// Stops one byte past the limit, so that an endless source is refused at once.
  private static func read(_ path: BytePath) throws(SystemError) -> [UInt8] {
    let (source, buffer) = (try Descriptor(reading: path), Buffer(size: largest + 1))
    Descriptor.wait(for: [(source, .readable)])
    let count = try source.fill(buffer.bytes)
    return withExtendedLifetime(buffer) { Array(buffer.prefix(count)) }
  }
}

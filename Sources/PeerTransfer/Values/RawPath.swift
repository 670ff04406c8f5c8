import P2PSystem

/// A path or file name as Linux has it: bytes, which need not be UTF-8.
public struct RawPath: Hashable, Sendable, ExpressibleByStringLiteral, CustomStringConvertible {
  package let path: BytePath

  package init(path: BytePath) { self.path = path }

  /// The path with exactly these bytes.
  public init(bytes: some Collection<UInt8>) { path = BytePath(bytes) }

  /// The path with the UTF-8 of this text.
  public init(_ text: String) { path = BytePath(text) }

  /// The path with the UTF-8 of this text.
  public init(stringLiteral text: String) { path = BytePath(text) }

  /// Its bytes.
  public var bytes: [UInt8] { Array(path.bytes) }

  /// Safe to show on a terminal: control characters, and bytes that are not UTF-8, are escaped.
  public var description: String { path.description }
}
